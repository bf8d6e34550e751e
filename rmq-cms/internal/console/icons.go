package console

// An icon is the strokes of a drawing of 24 by 24.
type icon string

const (
	ring = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0"

	iconOverview  icon = "M3 12h4l3-7 4 14 3-7h4"
	iconMessages  icon = "M5 5h14a2 2 0 0 1 2 2v10a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2zM3.5 8l8.5 5.5L20.5 8"
	iconDead      icon = ring + "M9 9l6 6M15 9l-6 6"
	iconJobs      icon = "M4 7l2 2 3-4M4 16l2 2 3-4M13 7h7M13 17h7"
	iconReconcile icon = "M12 4v16M8 20h8M5 7h14M5 7l-3 7h6zM19 7l-3 7h6z"
	iconOutboxes  icon = "M4 14v5h16v-5M4 14h4l1.5 2h5l1.5-2h4M12 12V4M8.5 7.5L12 4l3.5 3.5"
	iconQueues    icon = "M4 4h16v4H4zM4 12.5h16M4 16.5h16M4 20.5h16"
	iconTopics    icon = "M3 12h6M9 12c4 0 4-7 8-7h4M9 12h12M9 12c4 0 4 7 8 7h4"
	iconProducer  icon = "M4 4l17 8-17 8 3-8zM7 12h6"
	iconUser      icon = "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M4.5 21c0-4 3-6 7.5-6s7.5 2 7.5 6"
	iconRoles     icon = "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4"
	iconTokens    icon = "M3 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0M11 12h10v4M17 12v3" //nolint:gosec // a drawing of a key
	iconAudit     icon = "M6 3h8l5 5v13H6zM10 12h5M10 16h5"
	iconCode      icon = "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14"
	iconAlert     icon = "M12 4l9.5 16h-19zM12 10v4M12 17v.1"
	iconGood      icon = ring + "M8.5 12.5l2.5 2.5 4.5-5.5"
	iconClock     icon = ring + "M12 7v5l3 2"
	iconSearch    icon = "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20"
	iconPlus      icon = "M12 5v14M5 12h14"
	iconBack      icon = "M14 6l-6 6 6 6"
	iconDownload  icon = "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14"
	iconCopy      icon = "M9 9h11v11H9zM5 15H4V4h11v1"
	iconPause     icon = "M9 5v14M15 5v14"
	iconPlay      icon = "M7 5l12 7-12 7z"
	iconLeave     icon = "M10 4H5v16h5M10 12h10M16 8l4 4-4 4"
	iconMenu      icon = "M4 7h16M4 12h16M4 17h16"
	iconSun       icon = "M8 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0M12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.6 5.6l1 1M17.4 17.4l1 1M5.6 18.4l1-1M17.4 6.6l1-1"
	iconMoon      icon = "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z"
	iconScreen    icon = "M3 5h18v11H3zM9 20h6M12 16v4"
)
