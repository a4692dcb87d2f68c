"""Graphs, their mixing weights R and C, common roots and the left eigenvector."""
