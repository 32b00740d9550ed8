package shared

// An Identity is equal for the same key under any limit.
type Identity struct {
	client *Client
	name   string
}

// Identity returns the key's.
func (k Key) Identity() Identity { return Identity{k.View.client, k.Name} }
