"""The horn. Qt's essential modules can only beep, and cannot tell whether they did, so it plays through miniaudio."""

import threading
import time
from collections.abc import Generator
from enum import Enum
from functools import cache

import miniaudio
import numpy as np
from numpy.typing import NDArray

# Named one by one, because miniaudio otherwise falls back on a silent device that never fails.
BACKENDS = [miniaudio.Backend[name] for name in ("WASAPI", "DSOUND", "WINMM", "COREAUDIO", "PULSEAUDIO", "ALSA")]

RATE_HZ = 44_100
CHECK_EVERY_S = 60.0  # so that a lost sound device shows before an alarm needs it
RETRY_S = 3.0
STALLED_S = 2.0  # a device that asks for no samples for this long has gone
_BUFFER_MS = 60
_FADE_S = 0.008  # an abrupt start or end clicks


class HornSignal(Enum):
    """Notes as hertz and seconds, repeated; 0 Hz is a rest. They lie above a mill's rumble."""

    ALARM = ((950, 0.25), (1300, 0.25), (950, 0.25), (1300, 0.25), (0, 0.5))
    NOT_INSPECTING = ((620, 0.9), (0, 0.35))


@cache
def samples(call: HornSignal) -> NDArray[np.int16]:
    notes = []
    for pitch_hz, length_s in call.value:
        times = np.arange(round(length_s * RATE_HZ)) / RATE_HZ
        tone = sum(np.sin(2 * np.pi * pitch_hz * overtone * times) / overtone for overtone in (1, 3, 5))
        notes.append(tone * np.clip(np.minimum(times, length_s - times) / _FADE_S, 0, 1))
    return (np.concatenate(notes) * 30_000).astype(np.int16)


class Horn:
    """It has a thread of its own, so that the sound device and the window never wait for each other."""

    def __init__(self) -> None:
        self._fault = ""
        self.sounding: HornSignal | None = None  # what the device is really playing
        self._wanted: HornSignal | None = None
        self._played_at = self._wanted_at = 0.0
        self._closed = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._work, name="horn", daemon=True)

    @property
    def problem(self) -> str:
        """Why it cannot sound. A driver that hangs reports nothing, so silence counts too."""
        silent = self._wanted and time.monotonic() - max(self._wanted_at, self._played_at) > STALLED_S
        return self._fault or ("the sound device does not play" if silent else "")

    def sound(self, call: HornSignal | None) -> None:
        """Play `call` until told otherwise. The first use starts the checks of the device."""
        if call is not self._wanted:
            self._wanted_at = time.monotonic()
            self._wanted = call
            self._wake.set()
        if self._thread.ident is None:
            self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(STALLED_S)

    def _work(self) -> None:
        while not self._closed:
            self._wake.clear()
            call = self._wanted
            try:
                self._fault = self._play(call)
            except miniaudio.MiniaudioError:
                self._fault = "no sound device can be opened"
            self.sounding = None
            if call is self._wanted and not self._closed:
                self._wake.wait(RETRY_S if call else CHECK_EVERY_S)

    def _play(self, call: HornSignal | None) -> str:
        """Until another call is wanted; without one, it only opens the device. Returns what went wrong."""
        settings = {"nchannels": 1, "sample_rate": RATE_HZ, "buffersize_msec": _BUFFER_MS, "app_name": "ORSIS"}
        with miniaudio.PlaybackDevice(backends=BACKENDS, **settings) as device:
            if call is None:
                return ""
            stream, self._played_at = self._stream(call), time.monotonic()
            next(stream)
            device.start(stream)
            while call is self._wanted and not self._closed:
                if time.monotonic() - self._played_at > STALLED_S:
                    return "the sound device has stopped playing"
                self._wake.wait(0.1)
                self._wake.clear()
        return ""

    def _stream(self, call: HornSignal) -> Generator[bytes, int, None]:
        tune, place = samples(call), 0
        wanted = yield b""
        while True:
            self._played_at, self.sounding, self._fault = time.monotonic(), call, ""
            part = tune.take(np.arange(place, place + wanted), mode="wrap")
            place = (place + wanted) % len(tune)
            wanted = yield part.tobytes()
