package lease

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
)

// In the worst case a standby sees the last renewal one pause late, and its expiry another pause late.
func TestAStandbyCanTakeOverWithinThreeSecondsOfTheLeasesEnd(t *testing.T) {
	const timeToResumeWatches = 500 * time.Millisecond
	if delay := 2*retryPeriod + timeToResumeWatches; delay > 3*time.Second {
		t.Errorf("a takeover can be %s late", delay)
	}
}

func TestALeaderGivesUpBeforeAStandbyMayTakeOver(t *testing.T) {
	if givesUpAfter := renewPeriod + renewDeadline; givesUpAfter >= leaseDuration {
		t.Errorf("the leader goes on for %s after its last renewal", givesUpAfter)
	}
}

// The cases share one API server, and each has a Lease of its own.
func TestElection(t *testing.T) {
	cluster := kube.Start(t, kube.APIOnly())
	client, err := kubeapi.NewClient(cluster.Config)
	must(t, err)

	for name, test := range map[string]func(*election){
		"one-of-many-wins":        oneOfManyWins,
		"release-hands-over":      releaseHandsOver,
		"release-after-renewal":   aRenewalThatArrivesLateDoesNotUndoTheRelease,
		"expiry-ignores-clocks":   expiryIgnoresTheHoldersClock,
		"unable-leader-loses":     aLeaderThatCannotLeadLosesTheLease,
		"successor-is-left-alone": aSuccessorsLeaseIsLeftAlone,
		"deleted-is-created":      aDeletedLeaseIsCreatedAgain,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&election{T: t, cluster: cluster, client: client, leaseName: name})
		})
	}
}

func oneOfManyWins(e *election) {
	const candidates = 8
	wins := make(chan bool)
	for i := range candidates {
		go func() { wins <- e.candidate(fmt.Sprint("watcher-", i)).claim(e.Context()) == nil }()
	}

	winners := 0
	for range candidates {
		if <-wins {
			winners++
		}
	}
	if winners != 1 {
		e.Errorf("%d candidates won", winners)
	}
}

func releaseHandsOver(e *election) {
	first := e.start(e.config("first"))
	e.awaitLead(first)
	second := e.start(e.config("second"))
	e.awaitRenewal()
	if second.MayLead() {
		e.Fatal("both lead")
	}

	first.Release(e.Context())
	if holder := e.record().HolderIdentity; holder == "first" {
		e.Error("the Lease was not freed")
	}
	e.awaitLead(second)
	got := e.record()
	if got.HolderIdentity != "second" || got.LeaderTransitions != 1 || got.LeaseDurationSeconds != 15 {
		e.Errorf("client-go reads the Lease as %+v", got)
	}
}

// The server can still store a renewal whose request has been canceled.
func aRenewalThatArrivesLateDoesNotUndoTheRelease(e *election) {
	renewer := e.candidate("leader")
	must(e.T, renewer.claim(e.Context()))
	renewOnce := sync.OnceFunc(func() { must(e.T, renewer.claim(e.Context())) })

	config := rest.CopyConfig(e.cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return beforeUpdate{next: next, do: renewOnce}
	})
	cfg := e.config("leader")
	var err error
	cfg.Client, err = kubeapi.NewClient(config)
	must(e.T, err)
	cfg.CanLead = func() bool { return false } // The only update that this campaign sends is then the release.

	Start(cfg).Release(e.Context())
	if holder := e.record().HolderIdentity; holder != "" {
		e.Errorf("the holder is %q", holder)
	}
}

// beforeUpdate is a transport that calls a function before it sends an update.
type beforeUpdate struct {
	next http.RoundTripper
	do   func()
}

func (b beforeUpdate) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut {
		b.do()
	}
	return b.next.RoundTrip(request)
}

func expiryIgnoresTheHoldersClock(e *election) {
	must(e.T, e.clientGoLock().Create(e.Context(), resourcelock.LeaderElectionRecord{
		HolderIdentity:       "older-release",
		LeaseDurationSeconds: 3600,
		RenewTime:            metav1.NewTime(time.Now().Add(-24 * time.Hour)),
	}))

	standby := e.candidate("standby")
	if err := standby.claim(e.Context()); err == nil {
		e.Fatal("the standby took a Lease that it had only just seen")
	}
	standby.changedAt = standby.changedAt.Add(-time.Hour)
	must(e.T, standby.claim(e.Context()))
}

func aLeaderThatCannotLeadLosesTheLease(e *election) {
	var isBroken atomic.Bool
	cfg := e.config("leader")
	cfg.CanLead = func() bool { return !isBroken.Load() }
	leader := e.start(cfg)
	e.awaitLead(leader)

	isBroken.Store(true)
	<-leader.Lost
	if leader.MayLead() {
		e.Error("it still leads")
	}
}

func aSuccessorsLeaseIsLeftAlone(e *election) {
	deposed := e.start(e.config("deposed"))
	e.awaitLead(deposed)
	testenv.Eventually(e.T, "a successor to take the Lease", func() error {
		lease := e.lease()
		lease.Spec.HolderIdentity = new("successor")
		lease.Spec.LeaseDurationSeconds = new(int32(3600))
		_, err := e.client.UpdateLease(e.Context(), lease)
		return err
	})

	<-deposed.Lost
	deposed.Release(e.Context())
	if holder := e.record().HolderIdentity; holder != "successor" {
		e.Errorf("the holder is %q", holder)
	}
}

func aDeletedLeaseIsCreatedAgain(e *election) {
	leader := e.candidate("leader")
	must(e.T, leader.claim(e.Context()))
	leases := e.cluster.Client.CoordinationV1().Leases(metav1.NamespaceDefault)
	must(e.T, leases.Delete(e.Context(), e.leaseName, metav1.DeleteOptions{}))

	must(e.T, leader.claim(e.Context()))
	if holder := e.record().HolderIdentity; holder != "leader" {
		e.Errorf("the holder is %q", holder)
	}
}

// election is a test with one Lease.
type election struct {
	*testing.T
	cluster   *kube.Cluster
	client    *kubeapi.Client
	leaseName string
}

func (e *election) config(identity string) Config {
	return Config{
		Client:    e.client,
		Namespace: metav1.NamespaceDefault,
		Name:      e.leaseName,
		Identity:  identity,
		CanLead:   func() bool { return true },
		Fail:      func(err error) { e.Error(err) },
	}
}

// candidate returns a campaign that does nothing by itself.
func (e *election) candidate(identity string) *Campaign { return &Campaign{cfg: e.config(identity)} }

func (e *election) start(cfg Config) *Campaign {
	campaign := Start(cfg)
	e.Cleanup(func() { campaign.Release(context.Background()) })
	return campaign
}

func (e *election) awaitLead(campaign *Campaign) {
	testenv.Eventually(e.T, campaign.cfg.Identity+" to lead", func() error {
		if !campaign.MayLead() {
			return errHeldByAnother
		}
		return nil
	})
}

func (e *election) awaitRenewal() {
	before := e.lease().Spec.RenewTime
	testenv.Eventually(e.T, "a renewal", func() error {
		if e.lease().Spec.RenewTime.Equal(before) {
			return fmt.Errorf("the last was at %s", before)
		}
		return nil
	})
}

func (e *election) lease() *coordinationv1.Lease {
	lease, err := e.client.GetLease(e.Context(), metav1.NamespaceDefault, e.leaseName)
	must(e.T, err)
	return lease
}

// clientGoLock is how a watcher that uses client-go's election reads and writes the Lease.
func (e *election) clientGoLock() *resourcelock.LeaseLock {
	return &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: e.leaseName},
		Client:    e.cluster.Client.CoordinationV1(),
	}
}

func (e *election) record() *resourcelock.LeaderElectionRecord {
	record, _, err := e.clientGoLock().Get(e.Context())
	must(e.T, err)
	return record
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
