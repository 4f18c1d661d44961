package loop

import (
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/model"
)

const imageGone = "[An image was here. The provider refused it, so you cannot see it.]"

// refusesImage goes by the words alone: servers answer 400, 404 or 500 to an image that they cannot take.
func refusesImage(err error) bool {
	failure, ok := errors.AsType[*model.Error](err)
	return ok && failure.Status != 0 && strings.Contains(strings.ToLower(failure.Message), "image")
}

// dropImages takes the images out of the last message that has any, or out of all, and reports whether there were any.
// A refused one would otherwise fail every later request too.
func (l *Loop) dropImages(all bool) (dropped bool) {
	messages := slices.Clone(l.messages)
	for i, message := range slices.Backward(messages) {
		hasImage := slices.ContainsFunc(message.Blocks, func(b model.Block) bool { return len(b.Images) > 0 })
		if !hasImage || (dropped && !all) {
			continue
		}
		dropped = true
		messages[i].Blocks = slices.Clone(message.Blocks)
		for j, block := range message.Blocks {
			if block.Type == model.Image {
				messages[i].Blocks[j] = Note(imageGone).Blocks[0]
			} else if len(block.Images) > 0 {
				messages[i].Blocks[j].Text, messages[i].Blocks[j].Images = block.Text+"\n"+imageGone, nil
			}
		}
	}
	if dropped {
		l.Reset(messages)
	}
	return dropped
}
