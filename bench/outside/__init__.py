"""Load generators and fakes. Each runs in a process of its own, on bare sockets to stay cheap."""
