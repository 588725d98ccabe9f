package deploy

import (
	"encoding/json"
	"runtime"
	"testing"
)

func TestVersionDescribesTheBuildAsJSONAndAsText(t *testing.T) {
	t.Parallel()
	asJSON := runTaskwire(t, exitOK, nil, "version", "-o", "json")
	var build struct{ Version, Go, Platform string }
	noError(t, json.Unmarshal([]byte(asJSON), &build))
	if build.Version == "" || build.Platform != runtime.GOOS+"/"+runtime.GOARCH {
		t.Errorf("the build is described as %+v", build)
	}

	asText := runTaskwire(t, exitOK, nil, "version")
	checkContains(t, asText, "taskwire "+build.Version+" "+build.Go)
}
