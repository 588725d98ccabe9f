package journal

import "maps"

// Positions say how far each of a role's inputs has been read. A watcher, for example,
// keeps a resourceVersion for each watch. In a set of changes, as given to
// [Writer.Append], an empty value removes its key.
type Positions map[string]string

// apply makes the changes to p.
func (p Positions) apply(changes Positions) {
	for key, value := range changes {
		if value == "" {
			delete(p, key)
		} else {
			p[key] = value
		}
	}
}

// size is about how many bytes p takes as JSON.
func (p Positions) size() int {
	size := 0
	for key, value := range p {
		size += len(key) + len(value) + len(`"":"",`)
	}
	return size
}

// combine returns a new map with the keys of both, in which newer wins. Unlike apply it
// keeps empty values, so the result is still a set of changes that can remove keys.
func combine(older, newer Positions) Positions {
	combined := make(Positions, len(older)+len(newer))
	maps.Copy(combined, older)
	maps.Copy(combined, newer)
	return combined
}
