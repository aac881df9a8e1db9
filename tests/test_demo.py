def test_the_demo_shows_every_scene_and_leaves_nothing_behind(project):
    demo = project.cli("demo", env={"PATH": ""})
    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.count("  ok: ") == 5
    assert list(project.folder.iterdir()) == []
