package normalize

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// noticeWrongClock tells the operator, once for each node, that a pod's status has shown a wrong clock.
func (c *Core) noticeWrongClock(p *pod) {
	node := p.Pod.Node
	ahead := p.ClockError.ahead()
	if ahead == 0 || c.cfg.Notice == nil {
		return
	}
	isNamedAlready := c.wrongClocks[node]
	if isNamedAlready || len(c.wrongClocks) >= maxNoticedClocks {
		return
	}
	c.wrongClocks[node] = true

	direction := "ahead of"
	if ahead < 0 {
		direction = "behind"
	}
	c.cfg.Notice(fmt.Sprintf("the clock of node %s is about %s %s the API server's, so its pods' times are estimated; "+
		"check its time synchronization", node, ahead.Abs().Round(time.Second), direction))
}

// maxNoticedClocks bounds the nodes that are named. If so many are wrong, more names add nothing.
const maxNoticedClocks = 100

// reporterAhead is how far ahead the clock that stamped an Event is, as far as its pod has shown.
func (c *Core) reporterAhead(obj *corev1.Event) time.Duration {
	p := c.pods.get(string(obj.InvolvedObject.UID))
	if p == nil || obj.Source.Host != p.Pod.Node {
		return 0
	}
	return p.ClockError.ahead()
}
