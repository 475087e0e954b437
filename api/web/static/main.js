// The console's entry point. Each module registers its event listeners on import.
import "./forms.js";
import "./filters.js";
import "./live-refresh.js";
import "./display.js";
import "./assistant-panel.js";
import "./reference-picker.js";
import "./period-rows.js";
import "./row-selection.js";
import "./layout.js";
import "./week-grid.js";
