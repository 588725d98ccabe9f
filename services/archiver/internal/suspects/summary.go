package suspects

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// maxNamedCauses is how many causes a summary names.
const maxNamedCauses = 3

// summary says why a node is listed, as in "It lost a device twice and was lost once."
func (e Entry) summary() string {
	byKind := map[string][]*incident{}
	for _, i := range e.incidents {
		byKind[i.kind] = append(byKind[i.kind], i)
	}

	var clauses []string
	if count := len(byKind[api.IncidentDevice]); count > 0 {
		clauses = append(clauses, "lost a device "+howOften(count))
	}
	if count := len(byKind[api.IncidentLost]); count > 0 {
		clauses = append(clauses, "was lost "+howOften(count))
	}
	if faults := byKind[api.IncidentFault]; len(faults) > 0 {
		clauses = append(clauses, "made tasks fail "+howOften(len(faults))+" ("+nameCauses(faults)+")")
	}
	if failures := byKind[api.IncidentFirstToFail]; len(failures) > 0 {
		clauses = append(clauses, e.node.firstToFailClause(len(failures)))
	}

	last := len(clauses) - 1
	if last == 0 {
		return "It " + clauses[0] + "."
	}
	return "It " + strings.Join(clauses[:last], ", ") + " and " + clauses[last] + "."
}

func (n *nodeEvidence) firstToFailClause(count int) string {
	if !n.standsOut {
		return "failed several tasks in a short time, while other nodes did not"
	}
	isFirstToFail := func(i *incident) bool { return i.kind == api.IncidentFirstToFail }
	othersAreTooOld := count < countWhere(n.incidents, isFirstToFail)
	if othersAreTooOld {
		return "was the first to fail " + howOften(count) + ", and over a longer time more often than a sound node"
	}

	byChance := "less than once"
	if n.expected >= 1 {
		byChance = "about " + howOften(int(n.expected+0.5))
	}
	return "was the first to fail " + howOften(count) + ", where a sound node would be " + byChance
}

func countWhere(incidents []*incident, matches func(*incident) bool) int {
	count := 0
	for _, i := range incidents {
		if matches(i) {
			count++
		}
	}
	return count
}

func howOften(count int) string {
	switch count {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return fmt.Sprintf("%d times", count)
}

// nameCauses lists the causes of the latest incidents, as in "gpu_ecc, gpu_xid".
func nameCauses(incidents []*incident) string {
	var causes []string
	for _, i := range slices.Backward(incidents) {
		if cause := i.records[0].Cause; len(causes) < maxNamedCauses && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return strings.Join(causes, ", ")
}
