package fleet

import "testing"

// `make bench BENCH=Suspects` runs the same month on 400 nodes, with several seeds.
func TestTheRepairListFindsTheBadNodesOfASmallCluster(t *testing.T) {
	result := Measure(t, 1, 40)
	t.Logf("%+v", result)
	result.Check(t)

	// The month must be one that misleads a plain count.
	if failures := result.Failures; failures.BadAtTop >= result.Suspects.BadAtTop || len(failures.Bystanders) == 0 {
		t.Errorf("the ranking by failed pods does as well: %+v", failures)
	}
}
