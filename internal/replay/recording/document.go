package recording

import (
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// itemsKey holds the members of a Kubernetes list.
const itemsKey = "items"

// document collects a watch event, an object or a list. A list can hold a whole cluster, and
// takes many times its size once it is decoded. So its members are given one at a time.
type document struct {
	line int
	// fields are the document's keys and values, without the members.
	fields map[string]any

	memberCount int
	memberBytes int
	// items are the objects that have been found in the members.
	items []Item
	// waiting are the members that cannot be read until more is known of the document.
	waiting []member
	// memberErr is the first error in a member. It matters only if the document turns out to be a whole list.
	memberErr error
}

// member is one element of a list's items.
type member struct {
	line int
	// number counts from 1.
	number int
	json   []byte
}

func newDocument(line int) *document {
	return &document{line: line, fields: map[string]any{}}
}

// decodeJSON, unlike encoding/json, keeps whole numbers as int64, which unstructured objects need.
func decodeJSON(text []byte) (value any, err error) {
	err = kubejson.Unmarshal(text, &value)
	return value, err
}

// addMember takes the next element of the document's items.
func (d *document) addMember(line int, text []byte) error {
	d.fields[itemsKey] = []any{}
	d.memberCount++
	d.memberBytes += len(text)
	if d.memberCount > MaxListItems || d.memberBytes > maxListBytes {
		return atLine(line, errLargeList)
	}

	if d.memberErr == nil {
		d.memberErr = d.readOrKeep(member{line: line, number: d.memberCount, json: text})
	}
	return nil
}

// readOrKeep finds the objects in a member, or else adds it to those that wait.
func (d *document) readOrKeep(next member) error {
	kind, hasKind := d.fields["kind"].(string)
	if len(d.waiting) > 0 || (hasKind && !isListKind(kind)) {
		d.waiting = append(d.waiting, next)
		return nil
	}

	fields, err := next.decode()
	if err != nil {
		return err
	}
	// A member with no kind takes the list's, which comes last if the keys are sorted.
	isListKnown := hasKind && d.fields["apiVersion"] != nil
	if fields["kind"] == nil && !isListKnown {
		d.waiting = append(d.waiting, next)
		return nil
	}
	return d.findInMember(next, fields)
}

func (m member) decode() (map[string]any, error) {
	value, err := decodeJSON(m.json)
	fields, _ := value.(map[string]any)
	return fields, atLine(m.line, err)
}

func (d *document) findInMember(m member, fields map[string]any) error {
	keep := func(item Item) { d.items = append(d.items, item) }
	return atLine(m.line, findInMember(d.fields, m.number, fields, Item{}, keep))
}

// finish calls found for each object in the document.
func (d *document) finish(found func(Item)) error {
	kind, _ := d.fields["kind"].(string)
	if d.memberCount == 0 || !isListKind(kind) {
		// If it has members, it is a list that is cut off, or a custom resource whose items we never read.
		return atLine(d.line, findItems(d.fields, found))
	}

	if d.memberErr != nil {
		return d.memberErr
	}
	for _, m := range d.waiting {
		fields, err := m.decode()
		if err != nil {
			return err
		}
		if err := d.findInMember(m, fields); err != nil {
			return err
		}
	}
	for _, item := range d.items {
		found(item)
	}
	return nil
}

// atLine gives an error the line at fault. It returns nil for nil.
func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return &yamlfile.LineError{Line: line, Err: err}
}
