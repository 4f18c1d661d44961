package gc

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/store/blob"
)

// Usage is one session's share of the store. What sessions share counts for the newest
// of them, so removing the oldest ones frees the sum of their shares.
type Usage struct {
	Session     string    `json:"session_id"`
	Dir         string    `json:"dir"`
	Modified    time.Time `json:"modified"`
	Bytes       int64     `json:"bytes"`
	LargestFile string    `json:"largest_file"`

	removable bool
}

// Offer is the sessions to remove next, and what that frees.
type Offer struct {
	Sessions []string `json:"sessions"`
	Bytes    int64    `json:"bytes"`
}

// tally counts each blob and chunk once, for whoever claims it first.
type tally struct {
	inventory *blob.Inventory
	blobs     map[string]bool
	chunks    map[string]bool
}

func (t tally) claim(ids []string) (bytes int64) {
	for _, id := range ids {
		if t.blobs[id] {
			continue
		}
		t.blobs[id] = true
		bytes += t.inventory.Blobs[id]
		for _, chunk := range t.inventory.ChunksOf[id] {
			if !t.chunks[chunk] {
				t.chunks[chunk] = true
				bytes += t.inventory.Chunks[chunk]
			}
		}
	}
	return bytes
}

// measure returns the shares of the sessions that keep their contents, oldest first. Both lists are newest first.
func measure(inventory *blob.Inventory, all, keeping []*holder) []Usage {
	t := tally{inventory: inventory, blobs: map[string]bool{}, chunks: map[string]bool{}}
	// What cannot be freed is claimed first, so that no offer counts on it.
	for _, h := range all {
		t.claim(h.essential)
	}
	shares := map[*holder]int64{}
	for _, h := range keeping {
		if h.spareBecause != "" {
			shares[h] = t.claim(h.saved)
		}
	}
	for id := range inventory.Leased {
		t.claim([]string{id})
		t.chunks[id] = true
	}
	for _, h := range keeping {
		shares[h] += t.claim(h.saved)
	}
	usage := []Usage{}
	stillStored := func(id string) bool { return inventory.Blobs[id] > 0 }
	for _, h := range slices.Backward(keeping) {
		if !slices.ContainsFunc(h.saved, stillStored) {
			continue
		}
		usage = append(usage, Usage{
			Session:     h.ID,
			Dir:         h.dir,
			Modified:    h.Modified,
			Bytes:       shares[h],
			LargestFile: strings.ToValidUTF8(h.largestFile, "?"),
			removable:   h.spareBecause == "",
		})
	}
	return usage
}

// offerOldest picks the oldest sessions that together free half of what is stored.
// The newest is the one that people rewind, so it is offered only when nothing else would help.
func offerOldest(report *Report) Offer {
	offer := Offer{Sessions: []string{}}
	remaining := report.Stored - report.Bytes
	for i, usage := range report.Usage {
		newest := i == len(report.Usage)-1
		roomy := remaining-offer.Bytes < report.Quota/2
		if offer.Bytes >= remaining/2 || (newest && roomy) {
			break
		}
		if usage.removable {
			offer.Sessions = append(offer.Sessions, usage.Session)
			offer.Bytes += usage.Bytes
		}
	}
	if offer.Bytes == 0 {
		offer.Sessions = []string{}
	}
	return offer
}
