"""etcd: whether its clients reach it, and how it is doing."""
