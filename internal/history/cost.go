package history

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/plain"
)

// Cost is what some requests cost.
type Cost struct {
	Name     string  `json:"name"`
	Requests int     `json:"requests"`
	Tokens   int     `json:"tokens"`
	USD      float64 `json:"cost_usd"`
	Unpriced bool    `json:"unpriced"` // USD leaves some out
}

func (c *Cost) add(spend Spend) {
	c.Requests = c.Requests + 1
	c.Tokens = c.Tokens + spend.Tokens
	if spend.USD == nil {
		c.Unpriced = true
	} else {
		c.USD += *spend.USD
	}
}

func (c Cost) String() string {
	switch {
	case c.Unpriced && c.USD == 0:
		return fmt.Sprintf("%d tokens, unpriced", c.Tokens)
	case c.Unpriced:
		return fmt.Sprintf("$%.4f and some unpriced", c.USD)
	}
	return fmt.Sprintf("$%.4f", c.USD)
}

// Cost is what the turn cost, its sub-agents included.
func (t *Turn) Cost() Cost {
	cost := Cost{Name: fmt.Sprintf("turn %d", t.Number)}
	if !t.Current {
		cost.Name += " (abandoned)"
	}
	for _, spend := range t.Spends {
		cost.add(spend)
	}
	return cost
}

// Costs is a session's cost on all its branches, broken down three ways.
type Costs struct {
	Total   Cost   `json:"total"`
	ByTurn  []Cost `json:"by_turn"`
	ByAgent []Cost `json:"by_agent"`
	ByModel []Cost `json:"by_model"`
}

// Costs adds up what the session has cost.
func (h *History) Costs() Costs {
	costs := Costs{Total: Cost{Name: "total"}}
	charge := func(list *[]Cost, name string, spend Spend) {
		i := slices.IndexFunc(*list, func(c Cost) bool { return c.Name == name })
		if i < 0 {
			i = len(*list)
			*list = append(*list, Cost{Name: name})
		}
		(*list)[i].add(spend)
	}
	for _, turn := range h.Turns {
		costs.ByTurn = append(costs.ByTurn, turn.Cost())
		for _, spend := range turn.Spends {
			costs.Total.add(spend)
			charge(&costs.ByAgent, cmp.Or(spend.Agent, "main"), spend)
			charge(&costs.ByModel, spend.Model, spend)
		}
	}
	return costs
}

// Costs writes a session's cost by turn, agent and model.
func (p Printer) Costs(costs Costs) error {
	out, width := bufio.NewWriter(p.W), 0
	groups := [][]Cost{costs.ByTurn, costs.ByAgent, costs.ByModel, {costs.Total}}
	for _, cost := range slices.Concat(groups...) {
		width = max(width, len(p.line(cost.Name, 40)))
	}
	for i, group := range groups {
		for _, cost := range group {
			fmt.Fprintf(
				out,
				"%-*s %12s  %s\n",
				width,
				p.line(cost.Name, 40),
				plain.Count(cost.Requests, "request"),
				cost,
			)
		}
		if len(group) > 0 && i < len(groups)-1 {
			fmt.Fprintln(out)
		}
	}
	return out.Flush()
}
