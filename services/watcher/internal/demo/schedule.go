package demo

import "time"

const (
	// schedulingRetry is roughly how much longer a job waits each time that it does not fit.
	schedulingRetry = 20 * time.Minute
	// imagePullTime is roughly how long a pod takes to start. In a short job it is a tenth of the job's time.
	imagePullTime = 100 * time.Second
)

// reservation holds some of a node's slots for a time.
type reservation struct {
	from, until time.Time
	slots       int
}

func (n *node) reserve(slots int, from, until time.Time) {
	n.reservations = append(n.reservations, reservation{from: from, until: until, slots: slots})
}

// freeSlots returns a number of slots that are certain to be free throughout a time.
func (n *node) freeSlots(from, until time.Time) int {
	free := n.slots
	for _, r := range n.reservations {
		overlaps := r.from.Before(until) && from.Before(r.until)
		if overlaps {
			free -= r.slots
		}
	}
	return max(free, 0)
}

// schedule gives a job its pods, spreads them over some nodes, and reserves their slots. If the nodes have no room, the
// job waits longer. If there is still none by the time that the demo starts, its pods get no nodes at all.
//
// The caller can then change what happens to each pod, before it passes the job to [cluster.addJob].
func (c *cluster) schedule(spec job, nodes []*node) *job {
	j := &spec
	placement := c.waitForRoom(j, nodes)

	scheduled := j.created.Add(j.waitTime)
	pullTime := min(imagePullTime, j.runTime/10)
	for rank := range j.replicas {
		p := &pod{
			job:       j,
			rank:      rank,
			created:   j.created,
			scheduled: scheduled,
			started:   scheduled.Add(c.roughly(pullTime)),
			ended:     scheduled.Add(j.runTime),
		}
		if placement != nil {
			p.node = placement[rank]
			p.node.reserve(j.slotsPerPod(), p.scheduled, p.ended)
		}
		j.pods = append(j.pods, p)
	}
	return j
}

// waitForRoom lengthens a job's wait until it fits, and returns a node for each of its pods. It returns nil if the job
// has to wait forever.
func (c *cluster) waitForRoom(j *job, nodes []*node) []*node {
	for j.waitTime < forever {
		from := j.created.Add(j.waitTime)
		if placement := place(j, nodes, from); placement != nil {
			return placement
		}
		if from.After(c.now) {
			j.waitTime = forever
		}
		j.waitTime += c.roughly(schedulingRetry)
	}
	return nil
}

// place finds a node for each pod of a job that starts at a time, or returns nil. It goes over the nodes in rounds, and
// in each round puts one more pod on every node that has room.
func place(j *job, nodes []*node, from time.Time) []*node {
	until := from.Add(j.runTime)
	var placement []*node
	for round := 1; ; round++ {
		placedBefore := len(placement)
		for _, n := range nodes {
			if n.freeSlots(from, until) < round*j.slotsPerPod() {
				continue
			}
			placement = append(placement, n)
			if len(placement) == j.replicas {
				return placement
			}
		}
		if len(placement) == placedBefore {
			return nil
		}
	}
}
