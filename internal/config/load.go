package config

import "github.com/belay/belay/policy"

// ManagedDirs returns the system's managed directories, plus $BELAY_MANAGED_DIR.
func ManagedDirs() []string { return nil }

// Load reads and merges every source.
func Load(src Sources) (*Settings, error) { return &Settings{ProjectRoot: src.Dir, pins: nil}, nil }

// LoadManaged reads only what the managed directories require.
func LoadManaged(dirs []string) (Requirements, error) { return Requirements{}, nil }

// ProjectRoot returns the root of the repository that holds dir, or else dir.
func ProjectRoot(dir string) string { return dir }

// Trust trusts the project's files with exactly the contents that s was loaded from. Load again afterwards.
func Trust(belayHome string, s *Settings) error { return nil }

// RevokeTrust withdraws trust from a project, and reports whether it had any.
func RevokeTrust(belayHome, projectRoot string) (bool, error) { return false, nil }

// Trusted is one trusted file.
type Trusted struct {
	Project, File, SHA256 string
	Changed               bool
}

// ListTrust lists the trusted files of every project.
func ListTrust(belayHome string) ([]Trusted, error) { return nil, nil }

// Grants is the store of one project's "always allow" answers.
type Grants struct{ BelayHome, ProjectRoot string }

// List returns the grants, oldest first.
func (g Grants) List() ([]policy.Rule, error) { return nil, nil }

// Add stores rules as grants.
func (g Grants) Add(rules ...policy.Rule) error { return nil }

// Revoke removes the grant with the given text or number (from 1), and returns it.
func (g Grants) Revoke(which string) (policy.Rule, error) { return policy.Rule{}, nil }

// Clear removes every grant.
func (g Grants) Clear() error { return nil }

// AppendProjectRule adds rule to the project's .belay/config.toml, and returns that file's path.
func AppendProjectRule(belayHome, projectRoot string, rule policy.Rule) (string, error) {
	return "", nil
}

// A Skill is one SKILL.md. Dir is its folder.
type Skill struct{ Name, Description, Dir, Path, Body string }

// An Agent is one sub-agent file. Tools holds Belay's names; nil means every tool.
type Agent struct {
	Name, Description, Model, Prompt, Path string
	Tools                                  []string
}

// A Finder discovers skills and sub-agents.
type Finder struct {
	Sources
	// Split separates front matter from body. Nil means SplitFrontMatter.
	Split func(data []byte) (front, body []byte, err error)
}

// Skills returns the skills by name, and a notice for each file passed over.
func (f Finder) Skills() ([]Skill, []string) { return nil, nil }

// Agents returns the sub-agents by name, and a notice for each file passed over.
func (f Finder) Agents() ([]Agent, []string) { return nil, nil }
