"""Looks inside PromQL."""

import promql_parser


def selectors_in(expression):
    found = []

    def keep(node):
        if isinstance(node, promql_parser.MatrixSelector):
            found.append(node.vector_selector)
        elif isinstance(node, promql_parser.VectorSelector):
            found.append(node)

    promql_parser.walk(promql_parser.parse(expression), pre_visit=keep)
    return found
