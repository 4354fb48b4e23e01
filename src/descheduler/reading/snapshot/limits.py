"""How large a snapshot may be. Kubernetes supports 150,000 pods, and etcd stores no object above 1.5 MiB."""

MAX_TEXT = 3584 << 20
MAX_OBJECTS = 3_000_000
MAX_OBJECT_TEXT = 32 << 20
MAX_FILES = 1_000_000
MAX_FOLDER_DEPTH = 100

# Small inputs may grow by any factor. The text of a real cluster is about 50 times its gzip.
FREE_GROWTH = 64 << 20
MAX_GZIP_RATIO = 300
MAX_ALIAS_RATIO = 10

TOO_MUCH_TEXT = "it is larger than 3.5 GiB, which is the limit; `descheduler snapshot` saves far less than kubectl"
TOO_MANY_OBJECTS = f"it holds more than {MAX_OBJECTS:,} objects, which is the limit"
OBJECT_TOO_LARGE = "one object is larger than 32 MiB, which is the limit"
