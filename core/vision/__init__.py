"""Images and video, on their way through a frozen backbone."""
