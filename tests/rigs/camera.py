import socket
import sys
import threading
import time
from contextlib import suppress

import cv2

from rigs.processes import free_port

FRAMES_PER_S = 15


class Camera:
    """MJPEG over HTTP. It shows what is played, and then the last frame of that."""

    def __init__(self, still):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/stream.mjpg"
        self.frames_per_s = FRAMES_PER_S
        self._frozen, self._listener = False, None
        self.play([still])

    def play(self, images):
        jpegs = [cv2.imencode(".jpg", image)[1].tobytes() for image in images]
        self._playing = jpegs, time.monotonic()

    def jpegs(self, showing=lambda: True):
        due_s = time.monotonic()
        while showing():
            due_s = max(due_s + 1 / self.frames_per_s, time.monotonic())
            time.sleep(max(0, due_s - time.monotonic()))
            jpegs, since_s = self._playing
            if not self._frozen:
                yield jpegs[min(int((time.monotonic() - since_s) * FRAMES_PER_S), len(jpegs) - 1)]

    def start(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def kill(self):
        listener, self._listener = self._listener, None
        if listener:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def freeze(self):
        self._frozen = True

    def thaw(self):
        self._frozen = False

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0], listener), daemon=True).start()

    def _serve(self, connection, listener):
        with connection, suppress(OSError):
            connection.recv(4096)
            connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
            for jpeg in self.jpegs(lambda: self._listener is listener):
                header = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                connection.sendall(header + jpeg + b"\r\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


MODULE_2 = """Available cameras
-----------------
0 : imx219 [3280x2464 10-bit RGGB] (/base/soc/i2c0mux/i2c@1/imx219@10)
    Modes: 'SRGGB10_CSI2P' : 640x480 [206.65 fps - (1000, 752)/1280x960 crop]
                             1640x1232 [41.85 fps - (0, 0)/3280x2464 crop]
                             1920x1080 [47.57 fps - (680, 692)/1920x1080 crop]
                             3280x2464 [21.19 fps - (0, 0)/3280x2464 crop]
"""
_RIBBON = """#!{python}
import argparse, os, sys
if sys.argv[1:] == ["--list-cameras"]:
    sys.exit(print({listing!r}))
parser = argparse.ArgumentParser(allow_abbrev=False)
for name in ("camera", "width", "height"):
    parser.add_argument("--" + name, type=int, required=True)
parser.add_argument("--framerate", type=float)
for name, value in (("mode", "1640:1232"), ("codec", "yuv420"), ("timeout", "0"), ("output", "-")):
    parser.add_argument("--" + name, choices=[value], required=True)
for name in ("nopreview", "flush"):
    parser.add_argument("--" + name, action="store_true", required=True)
o = parser.parse_args()
shape = f"scale={{o.width}}:{{o.height}},pad={{-(-o.width // 128) * 128}}"
os.execvp("ffmpeg", ["ffmpeg", "-nostdin", "-analyzeduration", "100000", "-threads", "1", "-i", "{url}", "-vf", shape,
                     "-threads", "1", "-pix_fmt", "yuv420p", "-f", "rawvideo", "-"])
"""


def install_ribbon(folder, camera):
    """Writes an rpicam-vid that shows `camera` through ffmpeg, with its rows padded as on a Pi 5.

    It is a Module 2, and accepts only the mode that sees that sensor's full field.
    """
    program = folder / "rpicam-vid"
    program.write_text(_RIBBON.format(python=sys.executable, url=camera.url, listing=MODULE_2))
    program.chmod(0o755)
