package commands

import (
	"fmt"
	"strings"

	"github.com/belay/belay/model"
)

// ProviderOf returns the first part of a model's name.
func ProviderOf(modelName string) string {
	provider, _, _ := strings.Cut(modelName, "/")
	return provider
}

// ModelsBeside sorts the catalogue into a model with the others of its provider, and the rest.
func ModelsBeside(current model.Info) (sameProvider, others []model.Info) {
	sameProvider = []model.Info{current}
	for _, info := range model.Catalog() {
		if ProviderOf(info.Name) != ProviderOf(current.Name) {
			others = append(others, info)
		} else if info.Name != current.Name {
			sameProvider = append(sameProvider, info)
		}
	}
	return sameProvider, others
}

func changeModel(in Invocation) error {
	if in.Args == "" {
		offerModels(in)
		return nil
	}
	if err := in.Agent.SetModel(in.Args); err != nil {
		return err
	}
	in.Say(fmt.Sprintf("The model is now %s.", in.Agent.Status().Model.Name))
	return nil
}

func offerModels(in Invocation) {
	current := in.Agent.Status().Model
	menu := Menu{
		Title:      "Model",
		Searchable: true,
		Facts:      []Row{{Text: "Prices are for a million tokens in and out. /model PROVIDER/MODEL takes any other."}},
	}
	sameProvider, others := ModelsBeside(current)
	for _, info := range append(sameProvider, others...) {
		price := "unpriced"
		if info.Price != nil {
			price = fmt.Sprintf("$%.2f, $%.2f", info.Price.Input, info.Price.Output)
		}
		menu.Choices = append(menu.Choices, Choice{Label: info.Name, Hint: price, Line: "/model " + info.Name})
	}
	offerOrShow(in, menu, []Row{{"Model", current.Name}})
}

func compact(in Invocation) error { return in.Agent.Compact(in.Context, in.Args) }
