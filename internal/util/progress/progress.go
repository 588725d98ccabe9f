// Package progress lets a loop tell other goroutines how far it has come, and what is in its way.
package progress

import "sync"

// Counter counts the steps of some work, and keeps the reason why the next has not been taken. The zero value is ready
// to use, and it is safe for concurrent use.
type Counter struct {
	mu       sync.Mutex
	steps    uint64
	obstacle error
}

// Advance counts a step, and forgets the obstacle.
func (c *Counter) Advance() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.steps++
	c.obstacle = nil
}

// SetObstacle records what keeps the work from its next step. Nil means that nothing does.
func (c *Counter) SetObstacle(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.obstacle = err
}

// Read returns the number of steps so far, and the obstacle.
func (c *Counter) Read() (steps uint64, obstacle error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.steps, c.obstacle
}
