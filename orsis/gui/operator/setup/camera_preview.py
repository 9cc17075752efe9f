"""Looking through one camera at a time, from a thread of its own."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

from orsis.cameras.genicam import Viewfinder
from orsis.cameras.settings import DeviceSettings

Result = TypeVar("Result")


class CameraPreview:
    """Requests are served in order, and the camera stays open from one to the next while its settings are the same."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "camera set-up")
        self._open = ExitStack()
        self._finder: Viewfinder | None = None
        self._opened_with: tuple[DeviceSettings, bool] | None = None

    def look(self, device: DeviceSettings, free_run: bool, work: Callable[[Viewfinder], Result]) -> Future[Result]:
        def looked() -> Result:
            try:
                if self._finder is None or self._opened_with != (device, free_run):
                    self._release()
                    self._finder = self._open.enter_context(Viewfinder(device, free_run))
                    self._opened_with = device, free_run
                return work(self._finder)
            except Exception:
                self._release()
                raise

        return self.ask(looked)

    def ask(self, work: Callable[[], Result]) -> Future[Result]:
        return self._thread.submit(work)

    def release(self) -> None:
        """Let go of the camera, so that the line can have it."""
        self.ask(self._release)

    def close(self) -> None:
        self.release()
        self._thread.shutdown(wait=False)

    def _release(self) -> None:
        self._finder = None
        self._open.close()
