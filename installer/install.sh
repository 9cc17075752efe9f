#!/bin/sh
# Adds this bundle, where it lies, to the PATH and the desktop's menu.
#   install.sh [--remove] [PREFIX]      PREFIX is /usr/local for root, and ~/.local for others
set -eu

remove=false
if [ "${1-}" = --remove ]; then remove=true; shift; fi
case "${1-}" in -*) echo "usage: install.sh [--remove] [PREFIX]" >&2; exit 2 ;; esac
if [ "$(id -u)" = 0 ]; then prefix=${1-/usr/local}; else prefix=${1-$HOME/.local}; fi
bundle=$(cd "$(dirname "$0")" && pwd)
link=$prefix/bin/orsis
entry=$prefix/share/applications/orsis.desktop
icon=$prefix/share/icons/hicolor/scalable/apps/orsis.svg

if [ -e "$link" ] && [ ! -L "$link" ]; then
    echo "$link belongs to another install of ORSIS: remove that one first" >&2
    exit 1
fi
if $remove; then
    rm -f "$link" "$entry" "$icon"
    echo "Removed from $prefix. Delete $bundle to finish; records and knowledge bases stay."
    exit
fi
case "$bundle" in *[\"\`\$\\%]*)
    echo "a menu entry cannot start a program in $bundle: move it to a folder without \" \` \$ \\ or %" >&2
    exit 1 ;;
esac

mkdir -p "$(dirname "$link")" "$(dirname "$entry")" "$(dirname "$icon")"
ln -sfn "$bundle/orsis" "$link"
cp "$bundle/orsis.svg" "$icon"
{ grep -v '^Exec=' "$bundle/orsis.desktop"; printf 'Exec="%s"\n' "$bundle/orsis"; } > "$entry"
echo "Installed $link and a menu entry."
