package access

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// readGroups reads the tokens file's list of groups, which is nil if the file has none. Like
// the rest of that file's errors, its errors quote nothing.
func readGroups(list *yaml.Node) (groupNamespaces, error) {
	if list == nil {
		return nil, nil
	}
	if list.Kind != yaml.SequenceNode {
		return nil, yamlfile.At(list.Line,
			`groups must be a list, each entry starting with a dash; write "groups: []" for none`)
	}

	groups := groupNamespaces{}
	lineByName := map[string]int{}
	for _, entry := range list.Content {
		name, namespaces, err := readGroup(entry)
		if err != nil {
			return nil, err
		}
		if line, isRepeated := lineByName[name]; isRepeated {
			return nil, yamlfile.At(entry.Line,
				"the group on line %d has the same name: list all its namespaces in one entry", line)
		}
		lineByName[name] = entry.Line
		groups[name] = namespaces
	}
	return groups, nil
}

// readGroup reads one entry of the list.
func readGroup(entry *yaml.Node) (name string, namespaces []string, err error) {
	values, err := readMapping(entry, "name", "namespaces")
	if err != nil {
		return "", nil, err
	}
	name = scalarText(values["name"])
	if name == "" {
		return "", nil, yamlfile.At(entry.Line, "the group has no name: add the one that the proxy sends")
	}
	if strings.Contains(name, ",") {
		return "", nil, yamlfile.At(entry.Line, "a group's name cannot have a comma, which separates the groups "+
			"in the proxy's header: give each group an entry, under its short name")
	}

	namespaces, err = readNamespaces(values["namespaces"])
	return name, namespaces, err
}
