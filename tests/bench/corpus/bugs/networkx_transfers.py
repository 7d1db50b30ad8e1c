# /// script
# requires-python = "==3.11.*"
# dependencies = ["networkx==3.3"]
# [tool.scoreboard]
# answer = ['_plain_bfs|weakly_connected_components']
# fixed = ["networkx==3.4"]
# ///
"""Finding the components of a filtered view of a graph is quadratic.

Report: https://github.com/networkx/networkx/pull/7586
Cause: The search from each new node asks for the size of the graph, which a view works out by
filtering every node. The fix asks once.
"""

import networkx as nx


def load_transfers(accounts):
    graph = nx.DiGraph()
    for account in range(accounts):
        graph.add_node(account, closed=account % 17 == 0)
    for account in range(0, accounts - 1, 2):
        graph.add_edge(account, account + 1, amount=account % 500)
    return graph


def main():
    graph = load_transfers(7400)
    active = nx.subgraph_view(graph, filter_node=lambda node: not graph.nodes[node]["closed"])
    rings = list(nx.weakly_connected_components(active))
    print(len(rings), max(map(len, rings)))


main()
