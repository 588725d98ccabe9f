package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/pkg/events"
)

// Needs is what a service does in NATS, beside reading the stream and the snapshots.
type Needs struct {
	// Events are the subjects that it publishes, with wildcards.
	Events []string
	// Roles are those that it leads, and so stores private records and snapshots for.
	Roles []Role
	// SavesCursor says that it keeps a cursor in BookmarkBucket.
	SavesCursor bool
}

// GapSubject is where ReportGap publishes.
var GapSubject = events.Filter{Cluster: events.AllClusters, Namespace: events.ClusterWide, Kind: events.KindWatcher, Verb: events.WatcherGap.Verb()}.Subject()

// Prober finds out what a NATS user may do, without doing it.
type Prober struct{ stream Stream }

// NewProber connects. It does not wait for the server, and needs no permission.
func NewProber(cfg Config) (*Prober, error) {
	if _, err := Addresses(cfg); err != nil {
		return nil, err
	}
	p := &Prober{}
	return p, p.stream.connect(cfg)
}

// Close ends the connection.
func (p *Prober) Close() { p.stream.Close() }

// Missing returns the permissions that the user lacks, like "publish taskwire.prod.*.pod.*".
func (p *Prober) Missing(ctx context.Context, needs Needs) ([]string, error) {
	var missing []string
	answered, err := p.maySubscribe(nats.InboxPrefix + "check.*")
	if err != nil {
		return nil, err
	}
	if !answered {
		missing = append(missing, "subscribe "+nats.InboxPrefix+">")
	}
	for _, subject := range needs.subjects(p.stream.cfg.Domain) {
		allowed, err := p.mayPublish(subject)
		if err != nil {
			return nil, err
		}
		// Nobody creates a stream that is there already.
		if _, name, creates := strings.Cut(subject, ".STREAM.CREATE."); creates && !allowed && answered &&
			!slices.Contains(missing, "publish "+strings.Replace(subject, ".CREATE.", ".INFO.", 1)) {
			_, err := p.stream.js.Stream(ctx, name)
			allowed = err == nil
		}
		if !allowed {
			missing = append(missing, "publish "+subject)
		}
	}
	return missing, nil
}

func (n Needs) subjects(domain string) []string {
	const snapshots, bookmarks = "OBJ_" + SnapshotBucket, "KV_" + SavedCursorBucket
	api, toBucket := jetstream.DefaultAPIPrefix, ""
	if domain != "" {
		api = "$JS." + domain + ".API."
		toBucket = api
	}
	subjects := slices.Clone(n.Events)
	call := func(stream string, calls ...string) {
		for _, each := range calls {
			subjects = append(subjects, api+fmt.Sprintf(each, stream))
		}
	}
	call(events.Stream, "STREAM.INFO.%s", "STREAM.CREATE.%s", "STREAM.MSG.GET.%s", "CONSUMER.CREATE.%s.*", "CONSUMER.MSG.NEXT.%s.*", "CONSUMER.DELETE.%s.*")
	call(snapshots, "STREAM.INFO.%s", "DIRECT.GET.%s.>", "CONSUMER.CREATE.%s.>", "CONSUMER.DELETE.%s.*")
	subjects = append(subjects, "$JS.FC."+snapshots+".>")
	for _, role := range n.Roles {
		subjects = append(subjects, role.StateSubject(), role.largeSubject(), role.markerSubject("*"))
	}
	if len(n.Roles) > 0 {
		call(snapshots, "STREAM.CREATE.%s", "STREAM.PURGE.%s")
		subjects = append(subjects, "$O."+SnapshotBucket+".C.*", "$O."+SnapshotBucket+".M.*")
	}
	if n.SavesCursor {
		call(bookmarks, "STREAM.INFO.%s", "STREAM.CREATE.%s", "DIRECT.GET.%s.>")
		subjects = append(subjects, api+"INFO", toBucket+"$KV."+SavedCursorBucket+".*")
	}
	return subjects
}

// mayPublish tries one subject of a pattern. The message has a reply subject that
// is reserved for servers, so it is refused either way and reaches nobody. Which
// refusal comes is the answer, since the server judges the permission first.
func (p *Prober) mayPublish(pattern string) (bool, error) {
	// Were it let through, no stream would store it and no API would understand it.
	probe := &nats.Msg{
		Subject: strings.NewReplacer("*", "check", ">", "check").Replace(pattern), Reply: "_R_.taskwire-check",
		Header: nats.Header{jetstream.ExpectedStreamHeader: {"-"}}, Data: []byte("taskwire check"),
	}
	refusal, err := p.refusalOf(func() error { return p.stream.nc.PublishMsg(probe) })
	return refusal == "" || strings.Contains(refusal, probe.Reply), err
}

func (p *Prober) maySubscribe(subject string) (bool, error) {
	refusal, err := p.refusalOf(func() error {
		sub, err := p.stream.nc.SubscribeSync(subject)
		if err != nil {
			return err
		}
		return sub.Unsubscribe()
	})
	return refusal == "", err
}

// refusalOf returns the permissions violation that a step draws, if it does.
func (p *Prober) refusalOf(step func() error) (string, error) {
	nc := p.stream.nc
	before := nc.LastError()
	err := step()
	if err == nil {
		err = nc.FlushTimeout(requestTimeout) // The server answers in order.
	}
	if last := nc.LastError(); err == nil && errors.Is(last, nats.ErrPermissionViolation) && !errors.Is(last, before) {
		return last.Error(), nil
	}
	return "", err
}
