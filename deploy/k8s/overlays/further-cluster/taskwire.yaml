# Each cluster needs a name of its own: a second one under a name that is in use is refused.
cluster: second
