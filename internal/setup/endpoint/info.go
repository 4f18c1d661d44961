package endpoint

import (
	"cmp"
	"strings"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/model"
)

// Info is what the catalogue knows of a model, with the settings laid over it.
// Cached tokens without a price of their own cost as much as any input.
func Info(name string, settings *config.Settings) model.Info {
	info, _ := model.Lookup(name)
	provider, _, _ := strings.Cut(name, "/")
	if named, ok := settings.Endpoints[provider]; ok && named.BaseURL == "" {
		info, _ = model.Lookup(named.Provider + name[len(provider):])
		info.Name = name
	}
	set := settings.Models[name]
	info.ContextWindow, info.MaxOutput = cmp.Or(
		set.ContextWindow,
		info.ContextWindow,
	), cmp.Or(
		set.MaxOutputTokens,
		info.MaxOutput,
	)
	known := info.Price
	if set.InputPrice != nil && set.OutputPrice != nil {
		known = &model.Price{CacheRead: *set.InputPrice, CacheWrite: *set.InputPrice}
	}
	if known != nil {
		info.Price = &model.Price{
			Input:      *cmp.Or(set.InputPrice, &known.Input),
			Output:     *cmp.Or(set.OutputPrice, &known.Output),
			CacheRead:  *cmp.Or(set.CacheReadPrice, &known.CacheRead),
			CacheWrite: *cmp.Or(set.CacheWritePrice, &known.CacheWrite),
		}
	}
	return info
}
