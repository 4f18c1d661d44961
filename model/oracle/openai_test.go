package oracle

import (
	"encoding/json"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/belay/belay/model"
)

func chatParams(id string) openai.ChatCompletionNewParams {
	withImage := func(text string) openai.ChatCompletionMessageParamUnion {
		return openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
			openai.TextContentPart(text),
			openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: pixelsURL}),
		})
	}
	call := func(id, args string) openai.ChatCompletionMessageToolCallUnionParam {
		function := &openai.ChatCompletionMessageFunctionToolCallParam{
			ID: id, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: "ls", Arguments: args},
		}
		return openai.ChatCompletionMessageToolCallUnionParam{OfFunction: function}
	}
	reply := openai.AssistantMessage(answer)
	reply.OfAssistant.ToolCalls = append(reply.OfAssistant.ToolCalls,
		call("call_a", `{"path":"a"}`), call("call_b", `{"path":"b"}`))
	tool := shared.FunctionDefinitionParam{Name: "ls", Description: openai.String("Lists."), Parameters: schema}
	return openai.ChatCompletionNewParams{
		Model:               id,
		MaxCompletionTokens: openai.Int(maxTokens),
		ReasoningEffort:     "high",
		StreamOptions:       openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
		Tools:               []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(tool)},
		Messages: []openai.ChatCompletionMessageParamUnion{
			openai.SystemMessage(system),
			withImage(prompt),
			reply,
			openai.ToolMessage(listing, "call_a"),
			openai.ToolMessage("Error: "+refusal, "call_b"),
			withImage("Attached images:"),
		},
	}
}

func responsesConversation(id string) model.Request {
	item := `{"type":"reasoning","id":"rs","summary":[{"type":"summary_text","text":"` + thought + `"}],` +
		`"encrypted_content":"sealed"}`
	return conversation(id, model.Block{Type: model.Thinking, Text: thought, Opaque: json.RawMessage(item)})
}

func responseParams(id string) responses.ResponseNewParams {
	type item = responses.ResponseInputItemUnionParam
	userMessage := func(part responses.ResponseInputContentUnionParam) item {
		content := responses.ResponseInputMessageContentListParam{part}
		message := &responses.ResponseInputItemMessageParam{Type: "message", Role: "user", Content: content}
		return item{OfInputMessage: message}
	}
	image := &responses.ResponseInputImageParam{Detail: "auto", ImageURL: openai.String(pixelsURL)}
	reasoning := &responses.ResponseReasoningItemParam{
		ID:               "rs",
		Summary:          []responses.ResponseReasoningItemSummaryParam{{Text: thought}},
		EncryptedContent: openai.String("sealed"),
	}
	reply := &responses.ResponseOutputMessageParam{Content: []responses.ResponseOutputMessageContentUnionParam{
		{OfOutputText: &responses.ResponseOutputTextParam{Text: answer}},
	}}
	// An item's id refers to a stored response, and Belay stores none.
	reply.SetExtraFields(map[string]any{"id": param.Omit})
	listed := responses.ResponseFunctionCallOutputItemListParam{
		{OfInputText: &responses.ResponseInputTextContentParam{Text: listing}},
		{OfInputImage: &responses.ResponseInputImageContentParam{Detail: "auto", ImageURL: openai.String(pixelsURL)}},
	}
	tool := &responses.FunctionToolParam{
		Name: "ls", Description: openai.String("Lists."), Parameters: schema, Strict: openai.Bool(false),
	}
	return responses.ResponseNewParams{
		Model:           id,
		Store:           openai.Bool(false),
		MaxOutputTokens: openai.Int(maxTokens),
		Include:         []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
		Reasoning:       shared.ReasoningParam{Effort: "high", Summary: "auto"},
		PromptCacheKey:  openai.String("session"),
		Instructions:    openai.String(system),
		Tools:           []responses.ToolUnionParam{{OfFunction: tool}},
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: []item{
			userMessage(responses.ResponseInputContentParamOfInputText(prompt)),
			userMessage(responses.ResponseInputContentUnionParam{OfInputImage: image}),
			{OfReasoning: reasoning},
			{OfOutputMessage: reply},
			responses.ResponseInputItemParamOfFunctionCall(`{"path":"a"}`, "call_a", "ls"),
			responses.ResponseInputItemParamOfFunctionCall(`{"path":"b"}`, "call_b", "ls"),
			callOutput("call_a", callResult{OfResponseFunctionCallOutputItemArray: listed}),
			callOutput("call_b", callResult{OfString: openai.String("Error: " + refusal)}),
		}},
	}
}

type callResult = responses.ResponseInputItemFunctionCallOutputOutputUnionParam

func callOutput(id string, output callResult) responses.ResponseInputItemUnionParam {
	item := &responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(id), Output: output}
	return responses.ResponseInputItemUnionParam{OfFunctionCallOutput: item}
}

func chatSentBySDK(t *testing.T, params openai.ChatCompletionNewParams, options ...option.RequestOption) request {
	t.Helper()
	client := openai.NewClient(append(options, option.WithMaxRetries(0))...)
	return sentBy(t, func() error { return client.Chat.Completions.NewStreaming(t.Context(), params).Err() })
}

func TestOpenAIRequestsEqualTheSDKs(t *testing.T) {
	for _, base := range []string{serverURL + "/v1", serverURL + "/v1/", ""} {
		options := []option.RequestOption{
			option.WithAPIKey(key), option.WithHeader("X-Team", "blue"), option.WithMaxRetries(0),
		}
		if base != "" {
			options = append(options, option.WithBaseURL(base))
		}
		e := model.Endpoint{Provider: "openai", BaseURL: base, APIKey: key, Headers: teamHeader}
		client := openai.NewClient(options...)
		sdk := sentBy(t, func() error {
			return client.Responses.NewStreaming(t.Context(), responseParams("gpt-5")).Err()
		})
		expectSame(t, sdk, sentByBelay(t, e, responsesConversation("gpt-5")))

		e.Provider = "openai-chat"
		params := chatParams("gpt-5")
		params.PromptCacheKey = openai.String("session")
		expectSame(t, chatSentBySDK(t, params, options...), sentByBelay(t, e, conversation("gpt-5")))
	}
}

// Compatible servers know the older name of the limit, and may want their own Authorization or none.
func TestOpenAICompatibleRequestsEqualTheSDKs(t *testing.T) {
	params := chatParams("local")
	params.MaxTokens, params.MaxCompletionTokens = params.MaxCompletionTokens, param.Opt[int64]{}
	base := option.WithBaseURL(serverURL + "/v1")
	e := model.Endpoint{Provider: "openai-compatible", BaseURL: serverURL + "/v1"}
	expectSame(t, chatSentBySDK(t, params, base), sentByBelay(t, e, conversation("local")))

	e.APIKey = key
	e.Headers = map[string]string{"Authorization": "Basic other"}
	sdk := chatSentBySDK(t, params, base, option.WithAPIKey(key), option.WithHeader("Authorization", "Basic other"))
	expectSame(t, sdk, sentByBelay(t, e, conversation("local")))
}

func azureOptions(resource, version string) []option.RequestOption {
	return []option.RequestOption{
		azure.WithEndpoint(resource, version), azure.WithAPIKey(key), azure.WithUnsafeAllowHTTP(),
		option.WithMaxRetries(0),
	}
}

func TestAzureRequestsEqualTheSDKs(t *testing.T) {
	for base, resource := range map[string]string{
		serverURL:                        serverURL,
		serverURL + "/openai/v1/":        serverURL,
		serverURL + "/gateway/openai/v1": serverURL + "/gateway",
	} {
		for _, deployment := range []string{"gpt-5", "a b/c", ".."} {
			e := model.Endpoint{Provider: "azure", BaseURL: base, APIKey: key, APIVersion: "2024-10-21"}
			sdk := chatSentBySDK(t, chatParams(deployment), azureOptions(resource, e.APIVersion)...)
			expectSame(t, sdk, sentByBelay(t, e, conversation(deployment)))
		}
		// The SDK's Responses service has no route for Azure's undated API, so it is given the path.
		client := openai.NewClient(azureOptions(resource, "v1")...)
		sdk := sentBy(t, func() error {
			stream := option.WithJSONSet("stream", true)
			return client.Post(t.Context(), "v1/responses", responseParams("gpt-5"), nil, stream)
		})
		e := model.Endpoint{Provider: "azure", BaseURL: base, APIKey: key}
		expectSame(t, sdk, sentByBelay(t, e, responsesConversation("gpt-5")))
	}
}
