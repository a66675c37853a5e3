from fedphm.registry import parse_config


def test_the_papers_network_has_other_defaults_for_many_nodes():
    few, many = (parse_config({"nodes": nodes}) for nodes in (8, "32"))
    assert (few.optimizer, few.lr, few.rounds) == ("adam", 0.05, 20)
    assert (many.optimizer, many.lr, many.rounds) == ("sgd", 0.7, 100)


def test_defaults_for_many_nodes_are_never_mixed_with_a_users_own():
    config = parse_config({"nodes": 32, "optimizer": "adam"})
    assert (config.lr, config.rounds, config.server_momentum) == (0.05, 20, 0)
