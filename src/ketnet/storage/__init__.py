"""Files that survive a crash: atomic writes, and the versioned formats built on them."""
