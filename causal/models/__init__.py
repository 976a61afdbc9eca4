"""Models to edit and judge with. Import only the module you need, as each has heavy libraries."""
