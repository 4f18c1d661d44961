package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/setup/endpoint"
	"github.com/belay/belay/model"
)

func (a *app) modelsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "models [TEXT]", Short: "List the models that -m knows, with their prices", Args: cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		settings, err := loadSettings(false)
		if err != nil {
			return err
		}
		var names []string
		for _, info := range model.Catalog() {
			names = append(names, info.Name)
		}
		for _, name := range slices.Sorted(maps.Keys(settings.Models)) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		var rows []model.Info
		for _, name := range names {
			if strings.Contains(strings.ToLower(name), strings.ToLower(strings.Join(args, ""))) {
				rows = append(rows, endpoint.Info(name, settings))
			}
		}
		if *asJSON {
			return printLines(a, rows)
		}
		table := a.table()
		fmt.Fprintln(table, "MODEL\tCONTEXT\tINPUT\tOUTPUT")
		for _, info := range rows {
			window := "-"
			prices := "-\t-"
			if info.ContextWindow > 0 {
				window = fmt.Sprintf("%dk", info.ContextWindow/1000)
			}
			if info.Price != nil {
				prices = fmt.Sprintf("$%.2f\t$%.2f", info.Price.Input, info.Price.Output)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", plain.Line(info.Name, 100), window, prices)
		}
		if err := table.Flush(); err != nil {
			return err
		}
		a.notice("prices are for a million tokens, from " + model.CatalogSource + " and your settings; " +
			"-m also takes any other model of: " + strings.Join(endpoint.Providers(), ", "))
		return nil
	}
	return command
}
