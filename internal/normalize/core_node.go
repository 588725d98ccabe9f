package normalize

// nodeSaved lets pods and Services follow a change in a node. One observation can save
// a node several times, as when a backlog holds a whole outage, and this runs after each.
func (c *Core) nodeSaved(change nodeChange) {
	if change.describedDevices {
		c.recountOnNode(change)
	}
	if change.silenceChanged {
		for _, uid := range c.pods.liveOnNode(change.name) {
			c.refreshPod(c.pods.get(uid))
		}
	}
	if change.lostDevice {
		// A program notices a dead GPU before the node does, so the pods that died of
		// it have been published already, with a plain exit code.
		for _, p := range c.pods.withPlainExitOnNode(change.name) {
			c.refreshPod(p)
		}
	}
	if change.trafficChanged {
		c.services.refreshClusterWide()
	}
}

// endpointsSaved lets a Service follow a change in one of its EndpointSlices.
func (c *Core) endpointsSaved(serviceKey string) { c.services.refresh(serviceKey) }
