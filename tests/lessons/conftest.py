# Within a test, whose home folder is empty, this import would list the system's fonts anew, and by a process.
import matplotlib.font_manager  # noqa: F401
