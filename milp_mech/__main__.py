from milp_mech.cli import main

main()
