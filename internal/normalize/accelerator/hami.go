package accelerator

// HAMi offers each GPU ten times over by default, and says so in an annotation and not in labels.

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	hamiAnnotation = "hami.io/node-nvidia-register"
	hamiResource   = "nvidia.com/gpu"
	// maxModelLength is that of a label's value.
	maxModelLength = 63
)

// HAMi is what HAMi says of a node's NVIDIA GPUs. Its JSON is a stored format.
type HAMi struct {
	// Devices are offered as Units of nvidia.com/gpu.
	Devices int    `json:"devices"`
	Units   int    `json:"units"`
	Model   string `json:"model,omitempty"`
}

type hamiDevice struct {
	Units int    `json:"count"`
	Type  string `json:"type"`
}

// ReadHAMi reads a node's annotations. The result is zero if HAMi has written none that can be read.
func ReadHAMi(annotations map[string]string) HAMi {
	var hami HAMi
	for _, device := range parseHAMiDevices(annotations[hamiAnnotation]) {
		hami.Devices++
		hami.Units += device.Units

		// The type "NVIDIA-Tesla T4" is the product that NVIDIA's own label calls Tesla-T4.
		product := strings.TrimPrefix(device.Type, "NVIDIA-")
		hami.Model = text.Line(strings.ReplaceAll(product, " ", "-"), maxModelLength)
	}
	return hami
}

// parseHAMiDevices reads a JSON list, or the older form "id,units,memory,cores,type,…:" for each device.
func parseHAMiDevices(annotation string) []hamiDevice {
	var devices []hamiDevice
	if strings.HasPrefix(annotation, "[") {
		if err := json.Unmarshal([]byte(annotation), &devices); err != nil {
			return nil
		}
		return devices
	}

	const unitsField, typeField = 1, 4
	for device := range strings.SplitSeq(annotation, ":") {
		fields := strings.Split(device, ",")
		if len(fields) <= typeField {
			continue
		}
		if units, err := strconv.Atoi(fields[unitsField]); err == nil {
			devices = append(devices, hamiDevice{Units: units, Type: fields[typeField]})
		}
	}
	return devices
}

// divides reports whether HAMi offers a resource of which a node has some capacity. The annotation
// stays behind when HAMi is removed, but the capacity then drops.
func (h HAMi) divides(resource string, capacity int) bool {
	return resource == hamiResource && h.Units > 0 && capacity >= h.Units
}

func (h HAMi) modelOf(resource string) string {
	if resource != hamiResource {
		return ""
	}
	return h.Model
}
