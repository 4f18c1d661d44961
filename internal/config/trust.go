package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
)

const storeVersion = 1

// readStore decodes one of Belay's own stores into store, which it leaves alone if there is none.
func readStore(path string, store any) error {
	data, exists, err := readText(path)
	if err != nil || !exists {
		return err
	}
	root, err := (&layer{source: source{path: path}}).decodeJSON(data)
	if err != nil {
		return fmt.Errorf("%w; mend the file or remove it", err)
	}
	if version := root.get("version").number(); version != storeVersion {
		return fmt.Errorf(
			"%s has format version %v, and this Belay reads version %d: upgrade Belay or remove the file",
			path,
			version,
			storeVersion,
		)
	}
	if err := json.Unmarshal(data, store); err != nil {
		return fmt.Errorf("%s: %w; mend the file or remove it", path, err)
	}
	return nil
}

func writeStore(path string, store any) error {
	data, err := json.MarshalIndent(store, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(path, append(data, '\n'), 0o600)
}

type trustStore struct {
	Version int `json:"version"`
	// Projects maps a project's root to its trusted files, and each of those to the hash of its text.
	Projects map[string]map[string]string `json:"projects"`
}

func trustPath(belayHome string) string { return filepath.Join(belayHome, "trust.json") }

func trustedFiles(belayHome, projectRoot string) (map[string]string, error) {
	var store trustStore
	if belayHome == "" {
		return nil, nil
	}
	err := readStore(trustPath(belayHome), &store)
	return store.Projects[projectRoot], err
}

// changeTrust must be called with the lock held.
func changeTrust(belayHome, projectRoot string, change func(pins map[string]string)) error {
	var store trustStore
	if err := readStore(trustPath(belayHome), &store); err != nil {
		return err
	}
	pins := map[string]string{}
	maps.Copy(pins, store.Projects[projectRoot])
	change(pins)
	updated := trustStore{storeVersion, map[string]map[string]string{}}
	maps.Copy(updated.Projects, store.Projects)
	updated.Projects[projectRoot] = pins
	if len(pins) == 0 {
		delete(updated.Projects, projectRoot)
	}
	return writeStore(trustPath(belayHome), updated)
}

// Trust trusts the project's files with exactly the contents that s was loaded
// from, even if they have changed since. Load again to apply them.
func Trust(belayHome string, s *Settings) error {
	return locked(belayHome, func() error {
		return changeTrust(belayHome, s.ProjectRoot, func(pins map[string]string) { maps.Copy(pins, s.pins) })
	})
}

// RevokeTrust withdraws trust from a project.
func RevokeTrust(belayHome, projectRoot string) error {
	return locked(belayHome, func() error {
		return changeTrust(belayHome, projectRoot, func(pins map[string]string) { clear(pins) })
	})
}

// Trusted is one trusted file.
type Trusted struct {
	Project, File, SHA256 string
	// Changed means that the file no longer has the trusted contents.
	Changed bool
}

// ListTrust lists the trusted files of every project.
func ListTrust(belayHome string) ([]Trusted, error) {
	var store trustStore
	if err := readStore(trustPath(belayHome), &store); err != nil {
		return nil, err
	}
	var list []Trusted
	for project, pins := range store.Projects {
		for file, hash := range pins {
			data, _, err := readText(file)
			list = append(list, Trusted{project, file, hash, err != nil || digest(data) != hash})
		}
	}
	slices.SortFunc(
		list,
		func(a, b Trusted) int { return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.File, b.File)) },
	)
	return list, nil
}
