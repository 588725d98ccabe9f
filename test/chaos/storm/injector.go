package storm

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/test/chaos/deployment"
)

// injector is a deployment together with one target's random source. Its methods are the steps that faults share.
type injector struct {
	*deployment.Deployment
	t    *testing.T
	rand *rand.Rand
	// restartOrHang keeps the API server from being restarted while the conversion webhook hangs. The server might not
	// become ready until the webhook answers. All targets share it.
	restartOrHang *sync.Mutex
}

// must ends the test if err is not nil.
func (in *injector) must(err error) {
	if err != nil {
		in.t.Fatal(err)
	}
}

// waitSeconds sleeps for a random time between two numbers of seconds. This is what gives a fault its length.
func (in *injector) waitSeconds(shortest, longest float64) {
	seconds := shortest + in.rand.Float64()*(longest-shortest)
	time.Sleep(time.Duration(seconds * float64(time.Second)))
}

// killAndRestart kills the processes, and starts them again after a short time.
func (in *injector) killAndRestart(processes ...*deployment.Process) {
	for _, process := range processes {
		process.Kill()
	}
	in.waitSeconds(0.2, 2)
	for _, process := range processes {
		process.Start()
	}
}

// breakProxies gives the proxies a fault for a random number of seconds.
func (in *injector) breakProxies(proxies deployment.Proxies, fault testenv.Fault, shortest, longest float64) {
	proxies.Set(fault)
	defer proxies.Set(testenv.Healthy)
	in.waitSeconds(shortest, longest)
}

// loseAnswers lets requests through the proxies and drops the answers. The fault's time counts from the first answer
// that is dropped, so that it always has an effect.
func (in *injector) loseAnswers(proxies deployment.Proxies) {
	lostBefore := proxies.LostAnswers()
	proxies.Set(testenv.LoseAnswers)
	defer proxies.Set(testenv.Healthy)

	in.Await("an answer to be lost", func() error {
		if proxies.LostAnswers() == lostBefore {
			return errors.New("none has come")
		}
		return nil
	})
	in.waitSeconds(0.5, 4)
}

// breakWebhook makes the webhook answer with a status for a random number of seconds. They count from the first request
// that gets this answer, so that the fault always has an effect.
func (in *injector) breakWebhook(status int, shortest, longest float64) {
	in.Webhook.SetStatus(status)
	defer in.Webhook.SetStatus(http.StatusOK)

	in.Await("a call to the faulty sink", func() error {
		if in.Webhook.FaultedCalls() == 0 {
			return errors.New("none has come")
		}
		return nil
	})
	in.waitSeconds(shortest, longest)
}
