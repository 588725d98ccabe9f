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

const rootUID = 0

// rootAdvice ends the errors about running as root.
const rootAdvice = "run taskwire as an ordinary user, or give it a database URL"

// usualServerUsers are the accounts that may run the server, best first.
var usualServerUsers = []string{"postgres", "_postgres", "nobody"}

// dropRoot makes r run its programs as an unprivileged user, since Postgres refuses to run
// as root.
func (r *runner) dropRoot(dir, dataDir string, socket socketDir) error {
	serverUser, err := chooseServerUser(dataDir)
	if err != nil {
		return fmt.Errorf("the private Postgres cannot run as root: %w; %s", err, rootAdvice)
	}
	r.user = serverUser

	if err := errors.Join(r.chown(socket.path), r.chownRootOwnedData(dataDir)); err != nil {
		return fmt.Errorf("the private Postgres cannot run as root, nor can user %d be given its files (%w); %s",
			r.user.Uid, err, rootAdvice)
	}
	return r.grantAccess(dir, socket)
}

// grantAccess sees to it that the server's user can reach dir, the socket and the binaries.
//
// They may be below a directory that keeps other users out, such as /root. We must not change
// the mode of a directory that is not ours. So in that case the server gets the weakest Linux
// capability that lets it through.
func (r *runner) grantAccess(dir string, socket socketDir) error {
	if err := chmodOwnDirs(dir, socket, othersMayPass); err != nil {
		return err
	}
	errWithoutCapability := r.checkAccess(dir, socket)
	if errWithoutCapability == nil {
		return nil
	}

	for _, capability := range directoryCapabilities {
		// With a capability, the server gets in whatever the mode is. Everyone else must be
		// kept out: any process of the same user could connect, and have the server read files
		// with that capability.
		if err := chmodOwnDirs(dir, socket, ownerOnly); err != nil {
			return err
		}
		r.capabilities = []uintptr{capability}
		if r.checkAccess(dir, socket) == nil {
			return nil
		}
	}
	return fmt.Errorf("the private Postgres cannot run as root, and user %d cannot reach %s and %s (%w); "+
		"move them to where it can, or %s", r.user.Uid, dir, r.binDir, errWithoutCapability, rootAdvice)
}

// chmodOwnDirs sets the mode of the directories that we have created above the data and the socket.
func chmodOwnDirs(dir string, socket socketDir, mode fs.FileMode) error {
	if err := os.Chmod(dir, mode); err != nil {
		return err
	}
	if socket.tempParent == "" {
		return nil
	}
	return os.Chmod(socket.tempParent, mode)
}

// checkAccess enters the directories and runs the server's binary, with the user and the
// capabilities that the server would have.
func (r *runner) checkAccess(dir string, socket socketDir) error {
	const script = `cd "$1" && cd "$2" && "$3/postgres" --version`
	return r.run(context.Background(), "/bin/sh", "-c", script, "sh", dir, socket.path, r.binDir)
}

// chooseServerUser returns the owner of dataDir, if it exists and is not root's. Otherwise it
// returns the first of usualServerUsers that this machine has.
func chooseServerUser(dataDir string) (*syscall.Credential, error) {
	if owner, err := ownerOf(dataDir); err == nil && owner.Uid != rootUID {
		return owner, nil
	}
	for _, name := range usualServerUsers {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(account.Uid)
		gid, gidErr := strconv.Atoi(account.Gid)
		if uidErr == nil && gidErr == nil && uid != rootUID {
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
		}
	}
	return nil, errors.New("there is no user postgres or nobody")
}

func ownerOf(path string) (*syscall.Credential, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}, nil
}

// chown gives path to the server's user. It does nothing if the server runs as ourselves.
func (r *runner) chown(path string) error {
	if r.user == nil {
		return nil
	}
	return os.Lchown(path, int(r.user.Uid), int(r.user.Gid))
}

// chownRootOwnedData gives all of dataDir to the server's user if it belongs to root, as it does
// after root has restored it from a backup.
func (r *runner) chownRootOwnedData(dataDir string) error {
	owner, err := ownerOf(dataDir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if owner.Uid != rootUID {
		return nil
	}

	// dataDir itself goes last. If we are interrupted it is still root's, and the next start
	// does all of this again.
	err = filepath.WalkDir(dataDir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path == dataDir {
			return nil
		}
		return r.chown(path)
	})
	if err != nil {
		return err
	}
	return r.chown(dataDir)
}
