package feed_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
	"github.com/taskwire/taskwire/services/watcher/internal/partial"
)

// fakeCluster is an API server in memory. Like etcd, it numbers all changes with one counter and keeps their history,
// so that it can list and watch from a past resourceVersion.
type fakeCluster struct {
	jobs, pods, events *fakeResource

	mu        sync.Mutex // guards the fields below, and those of every fakeResource
	resources []*fakeResource
	version   int
	// requests has a line for each request, such as "watch pods from 101".
	requests []string
	// changed is closed and replaced after each change, to wake the open watches.
	changed chan struct{}
	// notReady is what Ready returns.
	notReady error
}

// fakeResource is one kind in a fakeCluster, and the client for it.
type fakeResource struct {
	cluster  *fakeCluster
	resource cluster.Resource
	history  []change

	// removed hides the kind from discovery, and makes its requests fail with a 404.
	removed bool
	// err, if set, is the answer to every request.
	err error
	// oldestVersion is the oldest resourceVersion that can be watched from. An older one gets a 410.
	oldestVersion int
	// vague410 leaves oldestVersion out of the message of a 410.
	vague410 bool
	// silent keeps watches open, with no changes and no end, as a dead connection does.
	silent bool
	// getErr, if set, is the answer to every request for one object. With getHangs, none is ever answered.
	getErr   error
	getHangs bool
	// hungGets counts the requests that hang now, and mostHungGets is the highest that it has been.
	hungGets, mostHungGets int
	// largestPage, if set, is how many objects fit in one answer.
	largestPage int
	// unreadable has the errors that watches give in place of some changes, by version.
	unreadable map[int]error
}

type change struct {
	version int
	verb    watch.EventType
	object  object
}

type object interface {
	metav1.Object
	runtime.Object
}

// newFakeCluster returns a cluster with no objects, at resourceVersion 100.
func newFakeCluster() *fakeCluster {
	c := &fakeCluster{version: 100, changed: make(chan struct{})}
	c.events = c.install(cluster.Resource{Kind: schema.GroupKind{Kind: "Event"}, Name: "events"})
	c.pods = c.install(cluster.Resource{Kind: schema.GroupKind{Kind: "Pod"}, Name: "pods"})
	c.jobs = c.install(cluster.Resource{Kind: schema.GroupKind{Group: "batch", Kind: "Job"}, Name: "jobs"})
	return c
}

// install adds a namespaced kind to the cluster.
func (c *fakeCluster) install(resource cluster.Resource) *fakeResource {
	fake := &fakeResource{cluster: c}
	resource.Version = cmp.Or(resource.Version, "v1")
	resource.Namespaced = true
	resource.ClientFor = func(string) cluster.Client { return fake }
	fake.resource = resource
	c.update(func() { c.resources = append(c.resources, fake) })
	return fake
}

// update changes the cluster under its lock, and wakes the open watches.
func (c *fakeCluster) update(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
	close(c.changed)
	c.changed = make(chan struct{})
}

// restore drops every change after a version, as restoring etcd from a backup does.
func (c *fakeCluster) restore(version int) {
	c.update(func() {
		c.version = version
		for _, r := range c.resources {
			r.history = slices.DeleteFunc(r.history, func(ch change) bool { return ch.version > version })
		}
	})
}

// takeRequests returns the requests since the last call.
func (c *fakeCluster) takeRequests() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	requests := c.requests
	c.requests = nil
	return requests
}

func (c *fakeCluster) Builtin(bool) []cluster.Resource {
	return []cluster.Resource{c.events.resource, c.pods.resource, c.jobs.resource}
}

func (c *fakeCluster) Discover(_ context.Context, match func(group string) bool) ([]cluster.Resource, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []cluster.Resource
	for _, r := range c.resources {
		if !r.removed && match(r.resource.Kind.Group) {
			found = append(found, r.resource)
		}
	}
	return found, nil
}

func (c *fakeCluster) MetadataOnly(r cluster.Resource) cluster.Resource {
	r.MetadataOnly = true
	return r
}

func (c *fakeCluster) Ready(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.notReady
}

// put creates or changes an object, and returns its new resourceVersion.
func (r *fakeResource) put(obj object) int { return r.record(watch.Modified, obj) }

// delete removes an object, and returns the resourceVersion of the deletion.
func (r *fakeResource) delete(obj object) int { return r.record(watch.Deleted, obj) }

func (r *fakeResource) record(verb watch.EventType, obj object) int {
	stored := obj.DeepCopyObject().(object)
	var version int
	r.cluster.update(func() {
		r.cluster.version++
		version = r.cluster.version
		stored.SetResourceVersion(strconv.Itoa(version))
		r.history = append(r.history, change{version: version, verb: verb, object: stored})
	})
	return version
}

// objectsAt returns the objects that existed at a version, by name.
func (r *fakeResource) objectsAt(version int) map[string]object {
	objects := map[string]object{}
	for _, ch := range r.history {
		switch {
		case ch.version > version:
			return objects
		case ch.verb == watch.Deleted:
			delete(objects, ch.object.GetName())
		default:
			objects[ch.object.GetName()] = ch.object
		}
	}
	return objects
}

// admit notes a request, and returns the error that it should fail with, if any.
func (r *fakeResource) admit(verb, detail string) error {
	r.cluster.requests = append(r.cluster.requests, verb+" "+r.resource.Name+" "+detail)
	if r.removed {
		return r.notFound("")
	}
	return r.err
}

func (r *fakeResource) notFound(name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: r.resource.Name}, name)
}

func (r *fakeResource) Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error) {
	r.cluster.mu.Lock()
	defer r.cluster.mu.Unlock()
	if err := r.admit("get", name); err != nil {
		return nil, err
	}
	if parseVersion(opts.ResourceVersion) > r.cluster.version {
		return nil, apierrors.NewTimeoutError("Too large resource version", 1)
	}
	if r.getErr != nil {
		return nil, r.getErr
	}
	if isProbe := opts.ResourceVersion != ""; r.getHangs && !isProbe {
		return nil, r.hang(ctx)
	}
	obj, found := r.objectsAt(r.cluster.version)[name]
	if !found {
		return nil, r.notFound(name)
	}
	return obj, nil
}

// hang lets go of the cluster's lock until a request is canceled.
func (r *fakeResource) hang(ctx context.Context) error {
	r.hungGets++
	r.mostHungGets = max(r.mostHungGets, r.hungGets)
	r.cluster.mu.Unlock()
	<-ctx.Done()
	r.cluster.mu.Lock()
	r.hungGets--
	return ctx.Err()
}

// List answers in pages. The continue token is the list's version and the number of objects already sent.
func (r *fakeResource) List(_ context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	r.cluster.mu.Lock()
	defer r.cluster.mu.Unlock()

	version, sent, detail := r.cluster.version, 0, "now"
	switch {
	case opts.Continue != "":
		detail = "continued"
		if _, err := fmt.Sscan(opts.Continue, &version, &sent); err != nil {
			return nil, err
		}
	case opts.ResourceVersionMatch == metav1.ResourceVersionMatchExact:
		detail = "at " + opts.ResourceVersion
		version = parseVersion(opts.ResourceVersion)
	case opts.Limit == 1:
		detail = "limit 1"
	}
	if err := r.admit("list", detail); err != nil {
		return nil, err
	}

	objects := r.objectsAt(version)
	page := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}}
	for _, name := range slices.Sorted(maps.Keys(objects))[sent:] {
		if len(page.Items) == int(opts.Limit) {
			page.Continue = fmt.Sprint(version, sent+len(page.Items))
			break
		}
		page.Items = append(page.Items, runtime.RawExtension{Object: objects[name]})
	}
	if r.largestPage > 0 && len(page.Items) > r.largestPage {
		return nil, partial.ErrTooLarge
	}
	return page, nil
}

func (r *fakeResource) Watch(ctx context.Context, opts metav1.ListOptions) (cluster.WatchStream, error) {
	r.cluster.mu.Lock()
	defer r.cluster.mu.Unlock()
	if err := r.admit("watch", "from "+opts.ResourceVersion); err != nil {
		return nil, err
	}
	return &fakeWatch{
		resource: r,
		version:  parseVersion(opts.ResourceVersion),
		canceled: ctx.Done(),
		timeout:  time.NewTimer(time.Duration(*opts.TimeoutSeconds) * time.Second),
	}, nil
}

// fakeWatch is an open watch of a fakeResource.
type fakeWatch struct {
	resource *fakeResource
	version  int // of the last change that it delivered
	canceled <-chan struct{}
	timeout  *time.Timer
}

func (w *fakeWatch) Next() (watch.Event, bool) {
	c := w.resource.cluster
	for {
		c.mu.Lock()
		event, ready := w.pending()
		removed, changed := w.resource.removed, c.changed
		timeout := w.timeout.C
		if w.resource.silent {
			timeout = nil
		}
		c.mu.Unlock()

		if removed {
			return watch.Event{}, false
		}
		if ready {
			return event, true
		}
		select {
		case <-changed:
		case <-timeout:
			return watch.Event{}, false
		case <-w.canceled:
			return watch.Event{}, false
		}
	}
}

// pending returns the next event to deliver, if there is one.
func (w *fakeWatch) pending() (watch.Event, bool) {
	r := w.resource
	if r.silent {
		return watch.Event{}, false
	}
	if w.version < r.oldestVersion {
		message := fmt.Sprintf("too old resource version: %d (%d)", w.version, r.oldestVersion)
		if r.vague410 {
			message = "The resourceVersion for the provided watch is too old."
		}
		return watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired(message).ErrStatus}, true
	}
	for _, ch := range r.history {
		if ch.version > w.version {
			w.version = ch.version
			if err := r.unreadable[ch.version]; err != nil {
				return watch.Event{Type: watch.Error, Object: &apierrors.NewInternalError(err).ErrStatus}, true
			}
			return watch.Event{Type: ch.verb, Object: ch.object}, true
		}
	}
	return watch.Event{}, false
}

func (w *fakeWatch) Stop() { w.timeout.Stop() }

// parseVersion returns 0 for an empty resourceVersion.
func parseVersion(resourceVersion string) int {
	version, _ := strconv.Atoi(resourceVersion)
	return version
}
