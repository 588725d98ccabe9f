package deployment

// This file fills the disks of the servers. See testenv.FillDisk for how, and why no real disk is filled.

import (
	"bytes"
	"fmt"
	"os"
	"syscall"

	"github.com/taskwire/taskwire/internal/testenv"
)

// FillNATSDisk fills the disk of one NATS server, and returns when a write has failed. The function that it returns
// frees the disk and restarts the server, as an operator must: a server does not write again after such an error.
func (d *Deployment) FillNATSDisk(server *Process) (repair func()) {
	running := server.running.Load()
	free := d.fillDisk(server.Name, server.pid, running.Done())
	return func() {
		free()
		server.Restart()
	}
}

// FillPostgresDisk does the same to Postgres, which exits if it cannot write its WAL.
func (d *Deployment) FillPostgresDisk() (repair func()) {
	free := d.fillDisk(postgresLogName, d.Postgres.pid(), d.Postgres.server.Done())
	return func() {
		free()
		d.Postgres.server.Stop()
		d.Postgres.Start()
	}
}

// fillDisk waits for the process to log a failed write, so that the fault always has an effect.
func (d *Deployment) fillDisk(logName string, pid int, exited <-chan struct{}) (free func()) {
	failuresBefore := d.countFailedWrites(logName)
	freeDisk := testenv.FillDisk(d.t, pid)
	d.Await("a write to the full disk", func() error {
		if d.countFailedWrites(logName) == failuresBefore {
			return fmt.Errorf("%s has logged no failure", logName)
		}
		return nil
	})

	return func() {
		select {
		case <-exited: // Its id may be another process's by now.
		default:
			freeDisk()
		}
	}
}

func (d *Deployment) countFailedWrites(logName string) int {
	log, err := os.ReadFile(logPath(d.logDir, logName))
	must(d.t, err)
	return bytes.Count(bytes.ToLower(log), []byte(syscall.EFBIG.Error()))
}
