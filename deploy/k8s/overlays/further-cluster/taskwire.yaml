# Each cluster needs a name of its own. The watcher refuses a name that another cluster already uses.
cluster: second
