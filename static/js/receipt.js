// Times stay in UTC here, so that a printed receipt reads the same everywhere.

document.getElementById("print").addEventListener("click", () => print());
