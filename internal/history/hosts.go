package history

import (
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/session"
)

// Host is the decision on a fenced command's connections to one host and port.
type Host struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Decision string `json:"decision"`
	By       string `json:"by"`
	Rule     string `json:"rule,omitempty"`
}

// Hosts returns the hosts that a call tried to reach, in the order of their decisions.
func (c *Call) Hosts() []Host {
	var hosts []Host
	for _, further := range c.Further {
		if len(further.Effects) != 1 || further.Effects[0].Kind != session.EffectConnect {
			continue
		}
		target := further.Effects[0].Target
		colon := max(strings.LastIndexByte(target, ':'), 0)
		host := Host{Decision: further.Decision, By: further.By, Rule: further.Rule}
		host.Host = strings.Trim(target[:colon], "[]")
		host.Port, _ = strconv.Atoi(strings.TrimPrefix(target[colon:], ":")) // zero if the entry is damaged
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
