package events

// Service is a Kubernetes Service with its ready endpoints. Its lists hold at most
// 2,000 items each, but its counts include everything.
type Service struct {
	UID  string `json:"uid"`
	Name string `json:"name"`
	// Type is the Kubernetes Service type, such as LoadBalancer.
	Type string `json:"type,omitempty"`
	// Available is true if the Service has a ready endpoint, or is of type ExternalName.
	Available      bool       `json:"available"`
	ReadyEndpoints int        `json:"readyEndpoints"`
	Endpoints      []Endpoint `json:"endpoints,omitempty"`
	Ports          []Port     `json:"ports,omitempty"`

	ExternalTrafficPolicy string `json:"externalTrafficPolicy,omitempty"`
	// BackendNodes are the nodes that can take the Service's external traffic: those with
	// a ready endpoint if the policy is Local, and every ready node if it is Cluster.
	BackendNodes     []string `json:"backendNodes,omitempty"`
	BackendNodeCount int      `json:"backendNodeCount,omitempty"`
	// LoadBalancer lists the load balancer's addresses or host names.
	LoadBalancer []string `json:"loadBalancer,omitempty"`
}

// Endpoint is a ready address behind a Service.
type Endpoint struct {
	Address string `json:"address"`
	Pod     string `json:"pod,omitempty"`
	Node    string `json:"node,omitempty"`
}

// Port is one of a Service's ports.
type Port struct {
	Name     string `json:"name,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	Port     int    `json:"port"`
	NodePort int    `json:"nodePort,omitempty"`
}
