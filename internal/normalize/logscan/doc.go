// Package logscan reads the log of a container that has failed, and finds the error that
// ended it.
//
// That is seldom the last line. Here it is the first, and all the rest follows from it:
//
//	[rank3]: KeyError: 'label'
//	[rank5]: RuntimeError: Connection closed by peer [10.0.7.21]:31544
//	E0304 10:15:03 api.py:869] failed (exitcode: 1) local_rank: 3 (pid: 84)
//	torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
//
// [Scanner.Scan] takes these steps, each in a file of its own:
//
//	line.go      splits each line into its worker, its level and its text
//	report.go    groups lines into reports: a chain of exceptions, or one line
//	launcher.go  reads what torchrun and its kin say of the worker that failed first
//	match.go     looks each report up among the patterns of pattern.go and catalog/*.yaml
//	choose.go    chooses the report that explains the others
//	finding.go   words the result
//	excerpt.go   picks the lines to publish, and mask.go hides their secrets
//
// It knows one container only. Package rootcause weighs the findings of a whole gang.
package logscan
