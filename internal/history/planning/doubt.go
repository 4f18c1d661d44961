package planning

import "github.com/belay/belay/session"

const (
	sharedChange  = "possibly yours: someone else wrote it while the call did, and the two cannot be told apart"
	likelyUser    = "possibly yours: nobody saw who changed it"
	unwatchedNote = "Belay could not see who wrote what is marked as possibly yours. " +
		"If that was you, `belay redo` brings it back"
)

// isShared reports whether a doubt makes a conflict, as one that this release does not know does.
func isShared(doubt string) bool {
	return doubt != "" && doubt != session.DoubtUnwatched && doubt != session.DoubtLikelyUser
}

// leavesAlone reports whether a change is to be treated as the user's, and says so. what names it within path.
func (p *Planner) leavesAlone(path, what, doubt string) bool {
	if doubt != session.DoubtLikelyUser {
		return false
	}
	if key := path + what; !p.doubted[key] {
		p.doubted[key] = true
		if p.Force {
			p.say(&p.record.Conflicts, path, what+likelyUser)
		} else {
			p.say(&p.record.Skipped, path, what+"left, as "+likelyUser+"; a rewind with --force takes it back too")
		}
	}
	return !p.Force
}

// takesBack reports whether a file's change is to be undone, given its doubt. A
// directory is, since it goes only if it is empty and comes back at no cost.
func (p *Planner) takesBack(path string, file session.Change) bool {
	return isOfDirectory(file) || !p.leavesAlone(path, "", file.Doubt)
}

func isOfDirectory(file session.Change) bool {
	isLeaf := func(s session.State) bool { return s.Type != "" && s.Type != session.TypeDir }
	return !isLeaf(file.Before) && !isLeaf(file.After)
}

func (r *route) noteDoubt(file session.Change) {
	if !isOfDirectory(file) {
		r.unwatched = r.unwatched || file.Doubt == session.DoubtUnwatched
		r.shared = r.shared || isShared(file.Doubt)
	}
}
