"""The fetch stage: the index client, the resolver, sources and cargo. Only this and conda prefixes use the network."""
