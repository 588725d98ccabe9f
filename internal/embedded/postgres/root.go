package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// dropRoot makes r run its programs as an unprivileged user, since Postgres
// refuses to be root. That user may be unable to reach dir or the binaries, as
// under /root. Rather than open directories that are not ours, the server gets
// the least capability that lets it through.
func (r *runner) dropRoot(dir, data string, sock socket) error {
	const fix = "run taskwire as an ordinary user, or give it a database URL"
	var err error
	if r.user, err = serverUser(data); err != nil {
		return fmt.Errorf("the private Postgres cannot run as root: %w; %s", err, fix)
	}
	if err := errors.Join(r.own(sock.dir), r.adopt(data)); err != nil {
		return fmt.Errorf("the private Postgres cannot run as root, nor can user %d be given its files (%w); %s", r.user.Uid, err, fix)
	}

	var plainErr error
	for _, r.caps = range append([][]uintptr{nil}, passageCaps...) {
		// A server with a capability needs no way in, and must have none:
		// the user's other processes could borrow the capability through it.
		mode := fs.FileMode(0o700)
		if r.caps == nil {
			mode = 0o711
		}
		if err := os.Chmod(dir, mode); err != nil {
			return err
		}
		if sock.temp != "" {
			if err := os.Chmod(sock.temp, mode); err != nil {
				return err
			}
		}
		err := r.run(context.Background(), "/bin/sh", "-c", `cd "$1" && cd "$2" && "$3/postgres" --version`, "sh", dir, sock.dir, r.bin)
		if err == nil {
			return nil
		}
		if r.caps == nil {
			plainErr = err
		}
	}
	return fmt.Errorf("the private Postgres cannot run as root, and user %d cannot reach %s and %s (%w); move them to where it can, or %s",
		r.user.Uid, dir, r.bin, plainErr, fix)
}

// serverUser is the owner of existing data, else the first usual account.
func serverUser(data string) (*syscall.Credential, error) {
	if info, err := os.Stat(data); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
		}
	}
	for _, name := range []string{"postgres", "_postgres", "nobody"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(account.Uid)
		gid, gidErr := strconv.Atoi(account.Gid)
		if uidErr == nil && gidErr == nil && uid != 0 {
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
		}
	}
	return nil, errors.New("there is no user postgres or nobody")
}

// own gives path to the server's user, if that is not us.
func (r *runner) own(path string) error {
	if r.user == nil {
		return nil
	}
	return os.Lchown(path, int(r.user.Uid), int(r.user.Gid))
}

// adopt hands over data that belongs to root, as a restored copy does. The top
// directory goes last, so that an interrupted handover is done again.
func (r *runner) adopt(data string) error {
	info, err := os.Stat(data)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
		return err
	}
	err = filepath.WalkDir(data, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == data {
			return err
		}
		return r.own(path)
	})
	if err != nil {
		return err
	}
	return r.own(data)
}
