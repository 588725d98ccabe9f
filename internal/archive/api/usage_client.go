package api

import (
	"context"
	"net/url"
	"strconv"
)

// UsageQuery selects and groups usage. An empty field matches everything.
type UsageQuery struct {
	Cluster, Namespace, User, Kind string
	// By is a comma-separated list of the fields to group by: any of [UsageGroups], or [LabelPrefix] and a key.
	// Empty means namespace.
	By string
	// Since and Until bound the report, which by default covers the last 30 days. [ParseTime] gives their syntax.
	Since, Until string
	// Limit is the most rows to return over all pages. Zero means no limit.
	Limit int
}

func (q UsageQuery) params() url.Values {
	return nonEmptyParams(map[string]string{
		"cluster":   q.Cluster,
		"namespace": q.Namespace,
		"user":      q.User,
		"kind":      q.Kind,
		"by":        q.By,
		"since":     q.Since,
		"until":     q.Until,
	})
}

// Usage fetches the pages of a report, and returns them as one.
func (c *Client) Usage(ctx context.Context, query UsageQuery) (Usage, error) {
	params := query.params()
	rows := []UsageRow{}
	for {
		pageSize := MaxLimit
		if query.Limit != 0 {
			pageSize = min(MaxLimit, query.Limit-len(rows))
		}
		params.Set("limit", strconv.Itoa(pageSize))

		var page Usage
		if err := c.get(ctx, UsagePath, params, &page); err != nil {
			return Usage{}, err
		}
		if err := checkPage(c, page.List, params); err != nil {
			return Usage{}, err
		}

		rows = append(rows, page.Items...)
		if page.Next == "" || len(rows) == query.Limit {
			page.Items = rows
			return page, nil
		}
		params.Set("cursor", page.Next)
	}
}

// UsageCSV fetches a report as the file that the web page downloads. Its first line is the header.
func (c *Client) UsageCSV(ctx context.Context, query UsageQuery) ([]byte, error) {
	params := query.params()
	params.Set("format", "csv")
	if query.Limit != 0 {
		params.Set("limit", strconv.Itoa(query.Limit))
	}
	return c.getBody(ctx, UsagePath, params)
}
