package settings

import "github.com/taskwire/taskwire/internal/config/yamlfile"

// At forwards to [yamlfile.At].
func At(line int, format string, args ...any) error { return yamlfile.At(line, format, args...) }

// Nearest forwards to [yamlfile.Nearest].
func Nearest(word string, candidates []string) string { return yamlfile.Nearest(word, candidates) }
