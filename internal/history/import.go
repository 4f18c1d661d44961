package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/archive"
	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

// Reader reads an archive, as archive.Read does.
type Reader func(visit func(archive.Member, io.Reader) error) error

// Import files an archive's session under a workspace, once it has verified apart from all else.
func Import(home *store.Home, workspace string, read Reader) (Verification, error) {
	if err := os.MkdirAll(home.Dir, 0o700); err != nil {
		return Verification{}, err
	}
	dir, err := os.MkdirTemp(home.Dir, "import-")
	if err != nil {
		return Verification{}, err
	}
	defer os.RemoveAll(dir)
	stage, staged := store.At(dir), filepath.Join(dir, archive.Log)
	defer stage.Blobs.Release() //nolint:errcheck // its directory goes
	var about manifest
	err = read(func(member archive.Member, contents io.Reader) (err error) {
		switch member.Name {
		case archive.Manifest:
			return json.NewDecoder(contents).Decode(&about)
		case archive.Log:
			return writeNew(staged, contents)
		}
		_, err = stage.Blobs.PutReader(contents)
		return err
	})
	if err != nil {
		return Verification{}, err
	}
	if err := store.Withhold(staged, about.Withheld); err != nil {
		return Verification{}, err
	}
	log, err := stage.Read(staged)
	if err != nil {
		return Verification{}, err
	}
	verification, err := Verify(stage, log, about.Head)
	_ = log.Close()
	switch {
	case err != nil:
		return verification, err
	case !verification.OK:
		return verification, errors.New(verification.String())
	case about.Head != log.Head:
		return verification, errors.New("the archive's log does not end at the head that its manifest gives")
	}
	return verification, adopt(home, workspace, stage, log, verification.Withheld)
}

func writeNew(path string, contents io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return errors.Join(err, file.Sync(), file.Close())
}

// adopt moves a staged session in. The log comes last, so it never lacks its blobs or its mark.
func adopt(home *store.Home, workspace string, stage *store.Home, log *session.Log, withheld Withheld) error {
	id := log.Header.ID
	if len(id) < 12 || len(id) > 64 || strings.Trim(id, "0123456789abcdef") != "" {
		return fmt.Errorf("%.70q is not a session's id", id)
	}
	all, err := home.List("")
	if err != nil {
		return err
	}
	for _, stored := range all {
		if strings.HasPrefix(stored.ID, id) || strings.HasPrefix(id, stored.ID) {
			return fmt.Errorf("session %s is here already, and is never overwritten; "+
				"import it under another BELAY_HOME", stored.ID)
		}
	}
	defer home.Blobs.Release() //nolint:errcheck // a lease that stays has no owner, and gc takes it
	if err := copyBlobs(stage.Blobs, home.Blobs); err != nil {
		return err
	}
	path := home.Path(workspace, id)
	if err := os.MkdirAll(store.SideDir(path), 0o700); err != nil {
		return err
	}
	if err := store.Withhold(path, withheld); err != nil {
		return err
	}
	if err := os.WriteFile(store.ImportMark(path), nil, 0o600); err != nil {
		return err
	}
	return os.Rename(log.Path, path)
}

func copyBlobs(from, to *blob.Store) error {
	inventory, err := from.Inventory()
	if err != nil {
		return err
	}
	for id := range inventory.Blobs {
		contents, err := from.Open(id)
		if err != nil {
			return err
		}
		_, err = to.PutReader(contents)
		if err := errors.Join(err, contents.Close()); err != nil {
			return err
		}
	}
	return to.Sync()
}
