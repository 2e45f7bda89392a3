"""Running the service's processes: keys, logs, the queue server and the supervisor."""
