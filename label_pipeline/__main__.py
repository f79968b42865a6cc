from label_pipeline.cli import main

main()
